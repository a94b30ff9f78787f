"""Cuts a run, which has a row for each sensor, into chunks that know their origin and their neighbours."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inspectd.drivers.files.depth import scaled
from inspectd.drivers.files.picture import Damage, Picture, Place, Refused, tidy
from inspectd.drivers.files.stack import ReadSettings
from inspectd.frame import Chunk, Pixels

CHUNK_SAMPLES = 2048
WHOLE_IMAGE_SAMPLES = 8192
"""An image is decoded whole in any case, and its boxes are easiest to use when it stays one frame."""
OVERLAP = 256
MAX_ROWS = 8192


class Block(NamedTuple):
    """Consecutive samples."""

    first: int
    pixels: Pixels
    odometer_m: Pixels | None = None


class Hole(NamedTuple):
    """Samples that cannot be read."""

    end: int
    detail: str


Blocks = Callable[[int, int], Iterator[Block | Hole | None]]
"""Reads on from a sample, in blocks of at most so many."""


def column_blocks(shape: tuple[int, ...], columns: Callable[[slice], Pixels]) -> Blocks:
    rows, samples = shape[:2]
    if rows > MAX_ROWS or (rows > CHUNK_SAMPLES // 2 and rows > 8 * samples):
        raise Refused(
            f"a run needs a row for each sensor, and this has {rows} rows of {samples} samples; transpose it",
            "unsupported",
        )
    return lambda start, size: (
        Block(first, tidy(columns(slice(first, first + size)))) for first in range(start, samples, size)
    )


def chunks(
    blocks: Blocks, size: int, start: Place, settings: ReadSettings
) -> Iterator[Picture | Damage | None]:
    """Each block is held until the next has been read, whose first samples it takes along."""
    frames, before, held = start.frames, None, None
    if start.samples:
        for item in blocks(max(start.samples - OVERLAP, 0), min(OVERLAP, start.samples)):
            yield None
            if isinstance(item, Block) and _end(item) == start.samples:
                before = item.pixels
            if item and _end(item) >= start.samples:
                break

    def picture(block: Block, following: Pixels | None) -> Picture:
        chunk = Chunk(
            origin=block.first,
            before=edge(before, block.pixels, np.s_[-OVERLAP:]),
            after=edge(following, block.pixels, np.s_[:OVERLAP]),
            mm_per_sample=settings.mm_per_sample,
            odometer_m=block.odometer_m,
        )
        place = Place(frames, samples=_end(block))
        return replace(scaled(block.pixels, None, settings.bits, place, None), chunk=chunk)

    for item in blocks(start.samples, size):
        if item and held:
            frames += 1
            yield picture(held, item.pixels if isinstance(item, Block) else None)
            before = held.pixels
        if isinstance(item, Hole):
            frames, before, held = frames + 1, None, None
            yield Damage(item.detail, Place(frames, samples=item.end))
        else:
            held = item or held
            yield None
    if held:
        frames += 1
        yield picture(held, None)


def each_a_run(
    pictures: Iterable[Picture | Damage | None], start: Place, settings: ReadSettings, *, alone: bool
) -> Iterator[Picture | Damage | None]:
    """Decoded images as runs. One that is `alone` in its file is cut if it is long."""
    for item in pictures:
        if not isinstance(item, Picture):
            yield item
        elif alone:
            pixels = item.pixels
            size = CHUNK_SAMPLES if pixels.shape[1] > WHOLE_IMAGE_SAMPLES else WHOLE_IMAGE_SAMPLES
            blocks = column_blocks(pixels.shape, lambda span, pixels=pixels: pixels[:, span])  # type: ignore[misc]
            yield from chunks(blocks, size, start, settings)
        else:
            yield replace(item, chunk=Chunk(mm_per_sample=settings.mm_per_sample))


def edge(neighbour: Pixels | None, own: Pixels, span: slice) -> Pixels | None:
    """A copy, since a view would keep the whole neighbour in memory."""
    if neighbour is None or neighbour[:, :0].shape != own[:, :0].shape:
        return None
    return neighbour[:, span].copy()


def _end(item: Block | Hole) -> int:
    return item.end if isinstance(item, Hole) else item.first + int(item.pixels.shape[1])
