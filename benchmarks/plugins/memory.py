"""A driver that plays pickled frames over and over, so that a source costs nothing."""

import itertools
import pickle
import time
from dataclasses import replace
from pathlib import Path

from inspectd.driver import Driver, DriverSettings


class MemorySettings(DriverSettings, frozen=True, kw_only=True):
    path: Path
    fps: float | None = None
    """Without it, frames come as fast as they are taken."""

    def open(self, opening):
        return Memory(pickle.loads(self.path.read_bytes()), self.fps)


class Memory(Driver):
    description = "frames from memory"

    def __init__(self, frames, fps):
        self._frames, self._fps, self.live = frames, fps, fps is not None

    def frames(self):
        start = time.monotonic()
        for number, frame in enumerate(itertools.cycle(self._frames)):
            # A frame is as old as its schedule says, also where this thread is held up.
            due = start + number / self._fps if self._fps else time.monotonic()
            if (wait_s := due - time.monotonic()) > 0:
                time.sleep(wait_s)
            yield replace(frame, captured=due)
