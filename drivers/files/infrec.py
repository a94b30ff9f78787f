"""InfReC's CSV export: a preamble, a row of column numbers that starts with `y/x`, and numbered rows."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from inspectd.drivers.files.picture import Refused
from inspectd.drivers.files.stack import ReadSettings, Stack
from inspectd.frame import Pixels

MAX_BYTES = 256 * 2**20  # A 640×480 frame takes 2 MB.

_HEADER = re.compile(r'(?<![^\r\n])[^\w\r\n]{0,16}(y/x)[ "]*([\t,;|])', re.IGNORECASE | re.ASCII)
_NUMBERS = re.compile(r'^(?:[ "]*[-+]?\d[\d.eE+-]*[ "]*[\t,;]){32}', re.MULTILINE)


def _text(data: bytes) -> str:
    """All that is read is ASCII, which this keeps in every encoding: the preamble is often Shift JIS."""
    return data.replace(b"\0", b"").decode("latin-1")


def holds_pixels(head: bytes) -> bool:
    """Whether a table that starts so is an image, as opposed to labels or a log."""
    text = _text(head)
    return bool(_HEADER.search(text) or _NUMBERS.search(text))


@contextmanager
def open_stack(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    if path.stat().st_size > MAX_BYTES:
        raise Refused(f"a CSV file may hold {MAX_BYTES // 2**20} MiB", "too_large")
    text = _text(path.read_bytes())
    headers = list(_HEADER.finditer(text))
    if not headers:
        raise Refused("it lacks the `y/x` header row of an InfReC export", "unsupported")
    spans = list(pairwise([*(header.start(1) for header in headers), len(text)]))

    def read(index: int) -> tuple[Pixels, None]:
        return _temperatures(text[slice(*spans[index])], headers[index][2]), None

    yield Stack(len(spans), len(text) // len(spans), read)


def _temperatures(block: str, delimiter: str) -> Pixels:
    if delimiter != ",":
        block = block.replace(",", ".")  # Temperatures have no thousands, so a comma is a decimal one.
    lines = (line.strip(delimiter + " ") for line in block.splitlines())
    header, *rows = filter(None, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    rows = [row for row in rows if re.match(r"[-+\d]", row[0])]  # Others are notes and totals.
    if len(rows) < 2:
        raise Refused("it is cut off after its header")
    pixels = np.empty((len(rows), len(header) - 1), np.float32)
    for y, (label, *cells) in enumerate(rows):
        if not label.strip().isdecimal() or int(label) != int(rows[0][0]) + y:
            raise Refused(f"row {label} follows {f'row {rows[y - 1][0]}' if y else 'the header'}")
        if len(cells) != pixels.shape[1]:
            raise Refused(f"row {label} has {len(cells)} values, and the header has {pixels.shape[1]}")
        try:
            pixels[y] = cells
        except ValueError as error:
            raise Refused(f"row {label}: {error}") from None
    *others, last = (len(cell.strip().partition(".")[2]) for cell in rows[-1][1:])
    if block[-1] not in "\r\n" and last < min(others, default=0) and block.endswith(rows[-1][-1]):
        raise Refused("it is cut off in its last value")
    return pixels
