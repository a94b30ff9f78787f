"""Tells a picture's full scale: from its file, from the settings, or from the values of it and its kin."""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import median_low

import numpy as np

from inspectd.drivers.files.picture import Damage, Picture, Place, Refused
from inspectd.frame import Pixels

# 8, 10 and 14 bits differ from a dim 12 and 16 only where they saturate, which may be at a shifted ceiling.
_CEILINGS = {
    (2**bits - 1) << (depth - bits): 2**depth - 1
    for depth in (8, 10, 12, 14)
    for bits in range(8, depth + 1, 2)
}
_MAX_SERIES = 64


def peak(pixels: Pixels) -> float:
    """The highest finite value."""
    highest = float(pixels.max())
    return highest if np.isfinite(highest) else float(pixels.max(initial=0, where=np.isfinite(pixels)))


def scaled(
    pixels: Pixels, declared: float | None, bits: int | None, place: Place, time_s: float | None
) -> Picture:
    """These tidy pixels with their full scale. `declared` is what their file says."""
    if declared or pixels.dtype == np.uint8:
        return Picture(pixels, declared or 255, place, time_s)
    highest = peak(pixels)
    if bits is None:
        return Picture(pixels, _guess(pixels, highest), place, time_s, guessed_from=highest)
    top = 2**bits - 1
    # Some cameras stamp a frame counter into the first few pixels.
    if highest > top and np.count_nonzero(pixels > top) > pixels.size // 100:
        raise Refused(
            f"its values reach {highest:g}, but `bits = {bits}` ends at {top}; "
            "data in the high bits of 16 needs `bits = 16`",
            "wrong_bits",
        )
    return Picture(pixels, top, place, time_s)


def deepened(picture: Picture, highest: float) -> Picture:
    """The picture, given that its camera is known to reach `highest`."""
    if picture.guessed_from is None or highest <= picture.guessed_from:
        return picture
    return replace(picture, full_scale=_guess(picture.pixels, highest), guessed_from=highest)


def _guess(pixels: Pixels, highest: float) -> float:
    if pixels.dtype.kind == "f" and highest <= 255:
        return 1 if highest <= 2 else 255  # Flat-fielding lifts a few values past 1.
    if highest in _CEILINGS:
        return _CEILINGS[int(highest)]
    if highest <= 4095:
        return 4095
    return 32767 if pixels.dtype == np.int16 else max(65535, (1 << int(highest).bit_length()) - 1)


def series_name(path: str) -> str:
    """The same for the files of one folder whose names differ only in their numbers, as a camera's do."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/{re.sub(r'[0-9]+', '0', name)}"


@dataclass(slots=True)
class _Record:
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=5))
    reached: float = 0


class Series:
    """Gives a dark file the depth of its series. That takes a majority, since one odd file proves little."""

    def __init__(self) -> None:
        self._records: dict[object, _Record] = {}

    def reach(
        self, path: str, first: Picture, neighbours: Iterable[Picture | Damage | None]
    ) -> Generator[None, None, float]:
        """What this file's camera is known to reach. `neighbours` are read only for a new series."""
        if first.guessed_from is None:
            return 0
        key = series_name(path), _form(first)
        if (record := self._records.pop(key, None)) is None:
            record, peaks = _Record(), [first.guessed_from]
            for other in neighbours:
                if isinstance(other, Picture) and other.guessed_from and _form(other) == _form(first):
                    peaks.append(other.guessed_from)
                yield None
            record.reached = median_low(peaks)
        record.recent.append(first.guessed_from)
        record.reached = max(record.reached, median_low(record.recent) if len(record.recent) > 2 else 0)
        self._records[key] = record
        if len(self._records) > _MAX_SERIES:
            del self._records[next(iter(self._records))]
        return 0 if saturates(first) else record.reached


def saturates(picture: Picture) -> bool:
    """A dark picture may peak at a ceiling by chance, but not in many pixels."""
    highest = picture.guessed_from
    return highest in _CEILINGS and int(np.count_nonzero(picture.pixels == highest)) > 16


def _form(picture: Picture) -> object:
    return picture.pixels.shape, picture.pixels.dtype


def steadied(items: Iterable[Picture | Damage | None]) -> Iterator[Picture | Damage | None]:
    """A file's pictures, none with less depth than one before it."""
    highest = 0.0
    for item in items:
        if isinstance(item, Picture):
            item = deepened(item, highest)
            highest = item.guessed_from or highest
        yield item
