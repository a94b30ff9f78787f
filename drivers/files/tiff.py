"""TIFF of any depth and compression, a page at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from inspectd.drivers.files.picture import Refused, check_size, upright
from inspectd.drivers.files.stack import ReadSettings, Stack
from inspectd.frame import Pixels


class _Evidence(msgspec.Struct):
    """The description of the raw pixels that a station keeps of a defect."""

    full_scale: Annotated[float, msgspec.Meta(gt=0)] | None = None
    times: list[float] | None = None


@contextmanager
def open_stack(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    with TiffFile(path) as tiff:
        pages, file = tiff.pages, tiff.filehandle
        if not pages:
            raise Refused("the TIFF file is cut off before its first page")
        first = pages.first
        check_size(first.imagelength, first.imagewidth)
        area, listed = first.imagelength * first.imagewidth, len(pages)

        # Past 4 GB, ImageJ lists only the first page, and the others' pixels follow its own.
        announced = (tiff.imagej_metadata or {}).get("images", 1)
        if listed == 1 and announced > 1 and first.is_contiguous:

            def following(index: int) -> tuple[Pixels, None]:
                file.seek(first.dataoffsets[0] + index * first.nbytes)
                pixels = file.read_array(np.dtype(first.dtype).newbyteorder(tiff.byteorder), first.size)
                return pixels.reshape(first.shape), None

            yield Stack(announced, area, following)
            return

        # tifffile ends the list quietly where it is broken, but a whole list ends in a zero.
        file.seek(pages.next_page_offset or 0)
        whole = file.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
        lead = int(whole and listed > 1 and first.is_reduced)  # Previews stand at either end.
        while whole and listed > lead + 1 and pages[listed - 1].aspage().is_reduced:
            listed -= 1

        try:
            evidence = msgspec.json.decode(first.description, type=_Evidence)
        except msgspec.DecodeError:
            evidence = _Evidence()

        def read(index: int) -> tuple[Pixels, float | None]:
            if index == listed:
                raise Refused("the TIFF file is cut off, and this and any later pages are missing")
            pixels, declared = _decode(pages[lead + index].aspage(), file.size)
            return pixels, evidence.full_scale or declared

        length = listed - lead + (not whole)
        yield Stack(
            length, area, read, np.array(evidence.times) if len(evidence.times or ()) == length else None
        )


def _decode(page: TiffPage, file_size: int) -> tuple[Pixels, int | None]:
    check_size(page.imagelength, page.imagewidth)
    strips = zip(page.dataoffsets, page.databytecounts, strict=True)
    if not all(offset and 0 < size <= file_size - offset for offset, size in strips):
        raise Refused("part of the TIFF page is missing")
    if page.samplesperpixel > 4 or page.imagedepth > 1 or np.dtype(page.dtype).kind == "c":
        raise Refused(f"a TIFF page of {page.shape} {page.dtype} is neither grey nor RGB", "unsupported")
    pixels = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    declared = _declared_scale(page) if pixels.dtype.kind == "u" else None
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels, declared = colours.astype(np.uint8).take(pixels, axis=0), None
    elif page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "ub":
        pixels = ~pixels if declared is None else declared - pixels
    elif page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG  # Decoded as RGB.
    ):
        name = PHOTOMETRIC(page.photometric).name
        raise Refused(f"its colours are {name}; save it as grey or RGB", "unsupported")
    return upright(pixels, page.tags.valueof("Orientation", 1)), declared


def _declared_scale(page: TiffPage) -> int | None:
    if page.bitspersample not in (8, 16, 32, 64):
        return (1 << page.bitspersample) - 1
    # Some writers put the image's own maximum here, which says nothing about the sensor.
    top = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    return top if top in (1023, 4095, 16383) and page.bitspersample == 16 else None
