"""A run as CSV: a line for each sample, a column for each sensor, and perhaps one for the odometer."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from inspectd.drivers.files.picture import Refused
from inspectd.drivers.files.runs import MAX_ROWS, Block, Blocks, Hole
from inspectd.drivers.files.stack import ReadSettings
from inspectd.frame import Pixels

MIN_SENSORS = 8
HEAD_LINES = 200
MAX_LINE = 2**18
METRES = {"m": 1.0, "mm": 0.001, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "in": 0.0254}
STEP_M = (0.0002, 0.02)
"""What tools travel between samples. An odometer with no unit is in metres if that gives such a step."""

_ODOMETER = re.compile(r"odo|dist|chainage|position|^(pos|x)(\W|_|$)", re.IGNORECASE)
_UNIT = re.compile(rf"[\W_]({'|'.join(METRES)})\W*$", re.IGNORECASE)
_OTHER = re.compile(
    r"^$|^(t|n|no|id|#)$|time|date|index|sample|speed|temp|press|roll|angle|unnamed", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NOTE = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
"""A line that starts with a spreadsheet's error, such as #DIV/0!, is still a sample."""
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "inf", "-inf"}
_SAMPLE = re.compile(r"""(?:^|[\s,;"])(?:[-+.]?\d[\d.eE+-]*|nan)(?=[\s,;"]|$)|[,;\t]{8}""", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    skipped: int
    """The lines above the first sample."""
    header: str | None
    cells: int
    sensors: Sequence[int]
    odometer: int | None
    metres: float


def holds_samples(path: str) -> bool:
    """Whether a table is a run, as opposed to labels or a list of features."""
    with _open(Path(path)) as file:
        return _first_sample(list(islice(_lines(file), HEAD_LINES))) is not None


def sample_blocks(path: Path, settings: ReadSettings) -> Blocks:
    with _open(path) as file:
        return partial(_blocks, path, _layout(list(islice(_lines(file), HEAD_LINES)), settings))


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _lines(file: TextIO) -> Iterator[str]:
    return iter(partial(file.readline, MAX_LINE), "")


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.strip(" \n")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _first_sample(head: Sequence[str]) -> tuple[int, str] | None:
    """Its line, and the delimiter. A header of sensors' numbers counts up, which readings never do."""
    for number, line in enumerate(head):
        for delimiter in ";\t, ":
            cells = _cells(line, delimiter)
            numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
            missing = sum(cell.lower() in _MISSING for cell in cells)
            counting = any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))
            plenty = len(numbers) + missing >= max(MIN_SENSORS, len(cells) * 0.7)
            if plenty and len(numbers) > 3 and not counting and not _NOTE.match(line):
                return number, delimiter
    return None


def _layout(head: Sequence[str], settings: ReadSettings) -> Layout:
    if (found := _first_sample(head)) is None:
        raise Refused(
            f"no line of UTF-8 text holds the readings of {MIN_SENSORS} sensors or more", "unsupported"
        )
    first, delimiter = found
    rows = [_cells(line, delimiter) for line in head[first:]]
    while first and (above := _cells(head[first - 1], delimiter)) and _is_dead_sample(above, len(rows[0])):
        first -= 1
    titles = (line for line in head[:first] if sum(map(bool, _cells(line, delimiter))) >= len(rows[0]) - 2)
    header = next(titles, None)
    names = _cells(header.lstrip("#"), delimiter) if header else []
    rows = [row for row in rows if len(row) == len(rows[0])]
    count = len(rows[0]) - (not any(row[-1] for row in rows) and not "".join(names[len(rows[0]) - 1 :]))
    if count > MAX_ROWS // 8:
        raise Refused(f"a line must be one sample, and these have {count} cells; transpose it", "unsupported")
    if header and (len(names) < count or any(names[count:])):
        raise Refused(f"the header has {len(names)} cells, and line {first + 1} has {count}")

    def column(index: int) -> Pixels:
        return np.array(
            [float(row[index].replace(",", ".")) for row in rows if _NUMBER.fullmatch(row[index])]
        )

    odometer = _odometer(names, count, settings.odometer)
    sensors = [n for n in (_sensors(names[:count]) if header else range(count)) if n != odometer]
    for n in sensors:
        if not header and len(values := column(n)) > 32 and (np.diff(values) > 0).all():
            raise Refused(
                f"column {n + 1} only rises, so it is no sensor; add a header, or set `odometer = {n + 1}`",
                "unsupported",
            )
    metres = 1.0
    if odometer is not None:
        metres = _metres(names[odometer] if header else "", column(odometer), settings.odometer_unit)
    return Layout(delimiter, first, header, count, sensors, odometer, metres)


def _is_dead_sample(cells: Sequence[str], count: int) -> bool:
    plain = all(cell.lower() in _MISSING or _NUMBER.fullmatch(cell) for cell in cells)
    return (
        len(cells) == count and plain and any(cells) and sum(c.lower() in _MISSING for c in cells) > count / 2
    )


def _sensors(names: Sequence[str]) -> list[int]:
    """The columns of numbered names such as `ch_07`, or else all that are not named as something else."""
    stems = [re.sub(r"\d+", "0", name) if re.search(r"\d", name) else None for name in names]
    sizes = Counter(stems)
    numbered = [n for n, stem in enumerate(stems) if stem and sizes[stem] >= 4]
    if len(numbered) >= len(names) / 2:
        return numbered
    return [n for n, name in enumerate(names) if not (_OTHER.search(name) or _ODOMETER.search(name))]


def _odometer(names: Sequence[str], count: int, wanted: str | int | None) -> int | None:
    if isinstance(wanted, int) and wanted <= count:
        return wanted - 1
    if wanted is None:
        sensors = set(_sensors(names))
        fitting = [n for n, name in enumerate(names) if _ODOMETER.search(name) and n not in sensors]
        if len(fitting) > 1:
            raise Refused(f"set `odometer` to one of: {', '.join(names[n] for n in fitting)}", "unsupported")
        return fitting[0] if fitting else None
    for n, name in enumerate(names):
        if name.casefold() == str(wanted).casefold():
            return n
    raise Refused(f"it has no column `{wanted}`, which `odometer` names", "unsupported")


def _metres(name: str, values: Pixels, unit: str | None) -> float:
    if unit or (unit := (named := _UNIT.search(name)) and named[1].lower()):
        return METRES[unit]
    step = abs(values[-1] - values[0]) / (len(values) - 1) if len(values) > 1 else 0
    if not STEP_M[0] <= step <= STEP_M[1]:
        raise Refused(
            f"its odometer has no unit, and moves {step:g} a line; set `odometer_unit`", "unsupported"
        )
    return 1.0


def _blocks(path: Path, layout: Layout, start: int, size: int) -> Iterator[Block | Hole | None]:
    with _open(path) as file:
        numbered = islice(enumerate(_lines(file), 1), layout.skipped, None)
        samples = (pair for pair in numbered if _is_sample(pair[1], layout))
        for skipped in range(0, start, size):
            next(islice(samples, min(size, start - skipped) - 1, None), None)
            yield None
        while batch := list(islice(samples, size)):
            for part in _parsed(batch, layout):
                if isinstance(part, tuple):
                    start += part[0]
                    yield Hole(start, part[1])
                else:
                    yield _block(start, part, layout)
                    start += len(part)


def _is_sample(line: str, layout: Layout) -> bool:
    """Blank lines, notes and a repeated header are not."""
    if line[0].isdigit():
        return line != layout.header
    if _NOTE.match(line) or line == layout.header or not _SAMPLE.search(line):
        return False
    cells = _cells(line, layout.delimiter)
    if not any(cells):  # With an odometer it is a spreadsheet's empty row; without, a sample that was lost.
        return layout.odometer is None and len(cells) >= layout.cells
    return len(cells) > 2 or _NUMBER.fullmatch(cells[0]) is not None


def _parsed(batch: Sequence[tuple[int, str]], layout: Layout) -> Iterator[Pixels | tuple[int, str]]:
    """Tables of the sensors and then the odometer. Between them, how many lines are spoilt, and how."""
    columns = [*layout.sensors, *([] if layout.odometer is None else [layout.odometer])]
    lines = [line if layout.delimiter == "," else line.replace(",", ".") for _, line in batch]
    if (
        len({line.count(layout.delimiter) for line in lines}) == 1
        and len(_cells(lines[0], layout.delimiter)) == layout.cells
    ):
        try:
            yield np.loadtxt(
                lines, delimiter=layout.delimiter, usecols=columns, quotechar='"', ndmin=2, comments=None
            )
            return
        except ValueError:
            pass

    def row(number: int, line: str) -> list[float] | str:
        cells = _cells(line, layout.delimiter)
        if len(cells) < layout.cells or any(cells[layout.cells :]):
            return f"line {number} has {len(cells)} cells, and the first sample has {layout.cells}"
        try:
            return [np.nan if cells[n].lower() in _MISSING else float(cells[n]) for n in columns]
        except ValueError as error:
            return f"line {number}: {error}"

    rows = (row(number, line) for (number, _), line in zip(batch, lines, strict=True))
    for spoilt, group in groupby(rows, lambda row: isinstance(row, str)):
        alike = list(group)
        yield (len(alike), str(alike[0])) if spoilt else np.array(alike)


def _block(first: int, table: Pixels, layout: Layout) -> Block | Hole:
    pixels = np.ascontiguousarray(table[:, : len(layout.sensors)].T)
    if layout.odometer is None:
        return Block(first, pixels)
    if not (known := np.flatnonzero(np.isfinite(table[:, -1]))).size:
        return Hole(first + len(table), f"the odometer is empty from sample {first} to {first + len(table)}")
    samples, places = np.arange(len(table)), table[known, -1]
    step = (places[-1] - places[0]) / max(known[-1] - known[0], 1)
    odometer = np.interp(samples, known, places) + (samples - samples.clip(known[0], known[-1])) * step
    return Block(first, pixels, odometer * layout.metres)
