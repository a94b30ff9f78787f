"""NumPy, FITS and HDF5: arrays of any length, read a few frames at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from inspectd.drivers.files.picture import Refused, check_size
from inspectd.drivers.files.stack import ReadSettings, Stack
from inspectd.frame import Pixels

_BLOCK_VALUES = 2**24
_CHANNELS = (1, 3, 4)


@contextmanager
def open_npy(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    array = np.lib.format.open_memmap(path, "r")
    shape, dtype, offset, in_rows = array.shape, array.dtype, array.offset, array.flags.c_contiguous

    if not settings.frames_last and in_rows and len(shape) > 2 and shape[2:] not in [(n,) for n in _CHANNELS]:

        def rows(span: slice) -> Pixels:
            first, end, _ = span.indices(shape[0])
            file.seek(offset + first * row_bytes)
            part = np.empty((end - first, *shape[1:]), dtype)
            if file.readinto(part.data) < part.nbytes:
                raise Refused("the file is cut off")
            return part

        row_bytes = dtype.itemsize * math.prod(shape[1:])
        with path.open("rb") as file:
            yield _stack(shape, dtype, rows, False, interleaved=False)
        return

    def mapped(key: Any) -> Pixels:
        # A mapping of its own for each part, since the pages of a lasting one would pile up in memory.
        return np.array(np.memmap(path, dtype, "r", offset, shape, "C" if in_rows else "F")[key])

    def columns(span: slice) -> Pixels:
        # Mapping a little of each row would bring megabytes about it into memory.
        first, end, _ = span.indices(shape[1])
        part = np.empty((shape[0], end - first, *shape[2:]), dtype)
        with path.open("rb", buffering=0) as file:
            for number, row in enumerate(part):
                file.seek(offset + (number * shape[1] + first) * part.strides[1])
                if file.readinto(row.view(np.uint8).data) < row.nbytes:
                    raise Refused("the file is cut off")
        return part

    stack = _stack(shape, dtype, mapped, settings.frames_last, interleaved=True)
    yield replace(stack, strip=(shape, columns)) if stack.strip and in_rows else stack


@contextmanager
def open_fits(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    from astropy.io import fits

    with path.open("rb") as file, fits.open(file, memmap=False) as units:
        unit = next((unit for unit in units if unit.is_image and len(unit.shape) >= 2), None)
        if unit is None:
            raise Refused("the FITS file holds no image")
        yield _stack(unit.shape, np.dtype(float), unit.section.__getitem__, False, interleaved=False)


@contextmanager
def open_hdf5(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    import h5py

    # Without locking, since a lock would make the program that is writing the file fail.
    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        file.visit(names.append)
        ranks = {name: file[name].ndim for name in names if isinstance(file[name], h5py.Dataset)}
        # pyThermoNDT's layout: H×W×N indices into a table of kelvin, and the frames' times.
        thermo_ndt = "Data/Tdata" in ranks and settings.dataset is None
        data = file["Data/Tdata" if thermo_ndt else _choose(ranks, settings.dataset)]
        kelvin = file["MetaData/LookUpTable"][:] if thermo_ndt and "MetaData/LookUpTable" in ranks else None
        table = None if kelvin is None else kelvin.astype(np.float32).ravel()

        def part(key: Any) -> Pixels:
            values: Pixels = data[key]
            return values if table is None else table[values]

        frames_last = thermo_ndt or settings.frames_last
        interleaved = frames_last or (data.chunks or (1,))[0] > 1
        stack = _stack(data.shape, data.dtype, part, frames_last, interleaved=interleaved)
        if thermo_ndt and "MetaData/DomainValues" in ranks:
            stack = replace(stack, times_s=file["MetaData/DomainValues"][:].reshape(stack.length))
        yield stack


def _choose(ranks: dict[str, int], wanted: str | None) -> str:
    images = [name for name, rank in ranks.items() if rank >= 2]
    if wanted is None:
        fitting = [name for name in images if ranks[name] >= 3] or images
    else:
        fitting = [name for name in images if name == wanted.lstrip("/")]
    if len(fitting) != 1:
        advice = f"set `dataset` to one of: {', '.join(images[:20])}" if images else "it holds no images"
        raise Refused(advice, "unsupported")
    return fitting[0]


def _stack(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    part: Callable[[Any], Pixels],
    frames_last: bool,
    *,
    interleaved: bool,
) -> Stack:
    """`interleaved` frames share their stretch of the file, so that many cost no more to read than one."""
    frames_last = frames_last and len(shape) == 3
    channels = len(shape) >= 3 and shape[-1] in _CHANNELS and not frames_last
    axes = shape[:-1] if channels else shape
    if len(axes) not in (2, 3) or dtype.kind not in "buif":
        raise Refused(f"an array of {shape} {dtype} is neither an image nor a stack of them", "unsupported")
    height, width = axes[:2] if frames_last else axes[-2:]

    def whole(_: int) -> tuple[Pixels, None]:
        check_size(height, width)
        return part(slice(None)), None

    if len(axes) == 2:
        return Stack(1, height * width, whole, strip=(shape, lambda span: part((slice(None), span))))
    check_size(height, width)
    length = shape[-1] if frames_last else shape[0]
    step = max(1, _BLOCK_VALUES * length // max(1, math.prod(shape))) if interleaved else 1

    @lru_cache(maxsize=1)
    def block(number: int) -> Pixels:
        span = slice(number * step, (number + 1) * step)
        return np.moveaxis(part((..., span)), -1, 0) if frames_last else part(span)

    def read(index: int) -> tuple[Pixels, None]:
        pixels = block(index // step)[index % step]
        return pixels.copy() if step > 1 else pixels, None  # A view would keep its whole block in memory.

    return Stack(length, max(height * width, interleaved * math.prod(shape) // 8), read)
