"""A scientific camera that takes one frame of each laser shot."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from inspectd.driver import Driver, Opening
from inspectd.drivers.genicam import Camera, GenicamSettings
from inspectd.drivers.instruments.calibration import Calibration, Conditions, Correction
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.errors import SettingsError, SourceError
from inspectd.frame import Frame, Lost, Pixels

# Each of these changes the dark level, or which photosite a pixel is.
_CALIBRATED_NODES = (
    *(
        "Width",
        "Height",
        "OffsetX",
        "OffsetY",
        "BinningHorizontal",
        "BinningVertical",
        "ReverseX",
        "ReverseY",
    ),
    *("ExposureTime", "Gain", "BlackLevel"),
)


class ScientificCcdSettings(GenicamSettings, frozen=True, kw_only=True):
    """A monochrome camera of 10 to 16 bits, with a trigger for each shot."""

    trigger: str | None = "Software"
    """`Software`, an input such as `Line0`, or `Off` to run freely."""
    calibration: Path | None = None
    """The file that `inspectd calibrate` writes. Without it, frames are not corrected."""

    def open(self, opening: Opening) -> Driver:
        if self.calibration is None:
            return self.camera()
        calibration = Calibration.load(self.calibration)
        with ExitStack() as on_error:
            camera = self.camera()
            on_error.callback(camera.close)
            calibration.check(conditions(camera))
            on_error.pop_all()
        return ScientificCcd(camera, Correction(calibration, camera.format.full_scale))

    def free_running(self) -> Camera:
        """The same camera with the same exposure, needing no shots."""
        nodes = [{name: value} for name, value in self.node_writes() if not name.startswith("Trigger")]
        return msgspec.structs.replace(self, trigger="Off", nodes=nodes).camera()


class ScientificCcd(Instrument):
    def __init__(self, camera: Camera, correction: Correction) -> None:
        super().__init__(camera)
        self.description += ", calibrated"
        self._correct = correction

    def frames(self) -> Iterator[Frame | Lost | None]:
        for item in self.source.frames():
            yield replace(item, pixels=self._correct(item.pixels)) if isinstance(item, Frame) else item


def conditions(camera: Camera) -> Conditions:
    """What a calibration of this camera depends on."""
    if camera.format.colours != "Mono":
        raise SettingsError(f"calibration: only Mono formats can be calibrated, not {camera.format.name}")
    held = {name: camera.nodes.get(name) for name in _CALIBRATED_NODES}
    return {"serial": camera.serial, "full scale": camera.format.full_scale, **held}


def mean_frame(camera: Camera, count: int) -> Pixels:
    """The mean of the next `count` whole frames."""
    total, taken, lost = np.zeros(camera.shape), 0, 0
    for item in camera.frames():
        if isinstance(item, Frame):
            total += item.pixels
            taken += 1
        lost += isinstance(item, Lost) and item.reason == "incomplete"
        if taken == count or lost > count:
            break
    if taken < count:
        raise SourceError(f"{lost} of {taken + lost} frames arrived incomplete; check the camera's link")
    return (total / count).astype(np.float32)
