"""The user's processor that `pvapy-hpc-consumer` loads."""

import time

from outlet import Outlet
from pvapy.hpc.adImageProcessor import AdImageProcessor


class Processor(AdImageProcessor):
    def __init__(self, config: dict) -> None:
        super().__init__(config)
        self._outlet = Outlet(config["model"], config["address"])
        self._to_monotonic = time.monotonic() - time.time()

    def process(self, frame):
        number, pixels, *_ = self.reshapeNtNdArray(frame)
        if pixels is not None:
            stamp = frame["timeStamp"]
            captured = stamp["secondsPastEpoch"] + stamp["nanoseconds"] / 1e9 + self._to_monotonic
            self._outlet.send(number, captured, pixels)
        return frame
