"""What a driver delivers: frames, and word of the frames that it lost."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Chunk:
    """Where a frame lies in a run, which has a row for each sensor and a column for each sample."""

    origin: int = 0
    """How many samples of the run precede it. At 0, a new run begins."""
    before: Pixels | None = None
    """The samples that lead up to it. With `after`, they are its overlap with its neighbours."""
    after: Pixels | None = None
    mm_per_sample: float | None = None
    odometer_m: Pixels | None = None
    """The position of each of its own samples. It counts above `mm_per_sample`."""

    def chainage_m(self, x: float) -> float | None:
        """The position of the frame's column `x`, which may lie in the overlap. None with no scale."""
        if (odometer := self.odometer_m) is None:
            return None if self.mm_per_sample is None else (self.origin + x) * self.mm_per_sample / 1000
        last = len(odometer) - 1
        beyond = (x - min(max(x, 0), last)) * (odometer[-1] - odometer[0]) / max(last, 1)
        return float(np.interp(x, np.arange(last + 1), odometer) + beyond)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Frame:
    """One exposure, or one shot of several. Nobody writes to its pixels once it is made."""

    pixels: Pixels
    """H×W grey, H×W×3 RGB, or T×H×W for a shot, at the source's full bit depth."""
    full_scale: float
    """The value at which the sensor saturates: 4095 for 12 bits, whatever the array's type."""
    captured: float = field(default_factory=time.monotonic)
    """When it reached this host, on the monotonic clock."""
    media_s: float | None = None
    """When it was taken, in seconds on the camera's or video's own clock."""
    times: Pixels | None = None
    """For a shot, each image's time in seconds. Where the flash was found, it is at zero."""
    count: int = 1
    """How many frame ids it takes: a shot takes one for each exposure."""
    source: str | None = None
    """The file that it came from."""
    tag: str | None = None
    """The tag of the trigger that it answers, such as a part's serial number."""
    chainage_m: float | None = None
    """Its position along the track or pipe."""
    chunk: Chunk | None = None
    """Its place in a run that is too long to be one frame."""
    fault: str | None = None
    """Why it must not be judged, as a short code such as `no_flash`."""
    cursor: bytes | None = None
    """Given back to the driver after a restart, to resume after this frame."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Lost:
    """Frames that were taken, or asked for, and never arrived whole. They become a `gap`."""

    reason: str
    """A short code such as `skipped`. It labels a metric, so it holds no names or numbers."""
    count: int = 1
    detail: str | None = None
    """The cause in words."""
    source: str | None = None
    tag: str | None = None
    cursor: bytes | None = None
