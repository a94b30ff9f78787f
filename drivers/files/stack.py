"""A file whose images can be read in any order: everything but video."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from inspectd.driver import DriverSettings
from inspectd.drivers.files.depth import deepened, peak, scaled
from inspectd.drivers.files.picture import Damage, Picture, Place, Refused, tidy
from inspectd.frame import Pixels

_SLOW_PIXELS = 16_000_000  # A larger image may take long enough to decode that the driver looks hung.
_SAMPLES = 8

Bits = Annotated[int, Meta(ge=1, le=32)]


class ReadSettings(DriverSettings, frozen=True, kw_only=True):
    """What a file may not say about itself."""

    bits: Bits | None = None
    """The sensor's depth, for files deeper than 8 bits that do not declare it. Unset, the values decide."""
    dataset: str | None = None
    """Which dataset of an HDF5 file holds the images, where several could."""
    frames_last: bool = False
    """NumPy and HDF5 stacks are H×W×N, not N×H×W."""
    mm_per_sample: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """The travel from one sample of a run to the next, where the file has no odometer."""
    odometer: str | Annotated[int, Meta(ge=1)] | None = None
    """The name or number of a CSV run's odometer column. Unset, one such as `distance_m` is looked for."""
    odometer_unit: Literal["m", "mm", "cm", "km", "ft", "in"] | None = None
    """That column's unit, where its name does not end in one."""


@dataclass(frozen=True, slots=True)
class Stack:
    length: int
    effort: int
    """What reading one image may cost, counted in pixels to decode."""
    read: Callable[[int], tuple[Pixels, float | None]]
    """An image by its index, with the full scale that the file declares for it."""
    times_s: Pixels | None = None
    strip: tuple[tuple[int, ...], Callable[[slice], Pixels]] | None = None
    """The shape of a lone image that can be read a few columns at a time, and how."""

    def pictures(self, start: Place, bits: int | None) -> Iterator[Picture | Damage | None]:
        stack_peak = None
        for index in range(start.frames, self.length):
            place = Place(index + 1)
            try:
                pixels, declared = yield from self._tidied(index)
                time_s = None if self.times_s is None else float(self.times_s[index])
                picture = scaled(pixels, declared, bits, place, time_s)
                if stack_peak is None and self.length > 1 and picture.guessed_from is not None:
                    stack_peak = yield from self._sampled_peak()
            except Exception as error:
                yield damage(error, place, f"frame {index}: " if self.length > 1 else "")
            else:
                yield deepened(picture, stack_peak or 0)

    def ends_early(self) -> Generator[None, None, bool]:
        try:
            if self.length > 1:
                yield from self._tidied(self.length - 1)
        except Exception:
            return True
        return False

    def _tidied(self, index: int) -> Generator[None, None, tuple[Pixels, float | None]]:
        def read() -> tuple[Pixels, float | None]:
            pixels, declared = self.read(index)
            return tidy(pixels), declared

        if self.effort < _SLOW_PIXELS:
            return read()
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(read)
            while not wait([future], timeout=0.05).done:
                yield None
            return future.result()

    def _sampled_peak(self) -> Generator[None, None, float]:
        """So that a dark frame gets the depth of the stack's bright ones, wherever reading starts."""
        highest = 0.0
        for index in np.unique(np.linspace(0, self.length - 1, _SAMPLES, dtype=int)).tolist():
            try:
                pixels, _ = yield from self._tidied(index)
            except Exception:  # It is reported in its turn.
                continue
            highest = max(highest, peak(pixels))
            yield None
        return highest


def damage(error: Exception, place: Place, prefix: str = "") -> Damage:
    """Decoders raise every kind of exception on a bad file, and none of them may end the run."""
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if isinstance(error, Refused):
        return Damage(prefix + cause, place, reason=error.reason)
    if isinstance(error, FileNotFoundError):
        return Damage("it was removed before it was inspected", place, reason="removed")
    if isinstance(error, PermissionError):
        return Damage(cause, place)
    return Damage(f"{prefix}corrupt or cut off ({cause})", place)
