"""A track car's odometer log, as loggers and spreadsheets save it."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from inspectd.errors import SettingsError

MAX_BYTES = 32 << 20
HEADER_WITHIN = 50

_TIME = {"time", "timestamp", "t", "elapsed", "seconds"}
_FRAME = {"frame", "frames"}
_CHAINAGE = {"chainage", "distance", "odometer", "position", "km", "metres", "meters"}
_FILLERS = {"in", "since", "start", "id", "index", "no", "number"}
_SECONDS = {"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60}
_METRES = {"m": 1, "km": 1000, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "yd": 0.9144, "miles": 1609.344}


class _Column(NamedTuple):
    place: int
    name: str
    scale: float


class _Row(NamedTuple):
    line: int
    key: str
    chainage: str


@dataclass(frozen=True, slots=True)
class Odometer:
    """Chainage in metres at rising `keys`, which are seconds or frame numbers."""

    keys: list[float]
    metres: list[float]
    by_time: bool

    def at(self, key: float) -> float | None:
        """None more than one row's step outside the log: a made-up place is worse than none."""
        after = min(max(bisect_right(self.keys, key), 1), len(self.keys) - 1)
        share = (key - self.keys[after - 1]) / (self.keys[after] - self.keys[after - 1])
        if not -1 <= share <= 2:
            return None
        return self.metres[after - 1] + share * (self.metres[after] - self.metres[after - 1])

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
            return cls._parse(path.read_text("utf-8-sig", "replace").split("\n"))
        except (OSError, ValueError, csv.Error) as error:
            raise SettingsError(f"odometer: {path}: {error}") from None

    @classmethod
    def _parse(cls, lines: list[str]) -> Self:
        start, delimiter, key, chainage, by_time = _find_header(lines)
        rows = list(_rows(lines, start, delimiter, key, chainage))
        keys: list[float] = []
        metres: list[float] = []
        for row, (at, place) in zip(rows, _numbers(rows, delimiter), strict=True):
            at, place = at * key.scale, place * chainage.scale
            if not keys or at > keys[-1]:
                keys.append(at)
                metres.append(place)
            elif (at, place) != (keys[-1], metres[-1]):
                raise ValueError(f"line {row.line}: `{key.name}` must rise from row to row, but is {row.key}")
        if len(keys) < 2:
            raise ValueError("it needs at least two rows below its header")
        if by_time and keys[0] > 3600:
            raise ValueError(f"`{key.name}` starts at {keys[0]:.0f} s; expected time since the first frame")
        return cls(keys, metres, by_time)


def _find_header(lines: list[str]) -> tuple[int, str, _Column, _Column, bool]:
    """Its index, the delimiter, the key and chainage columns, and whether the key is a time."""
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            frame, chainage = _column(cells, _FRAME, {}), _column(cells, _CHAINAGE, _METRES)
            if chainage and (key := frame or _column(cells, _TIME, _SECONDS)):
                return index, delimiter, key, chainage, frame is None
    raise ValueError(
        f"expected UTF-8 text, and in its first {HEADER_WITHIN} lines a header with a column `time_s` or "
        "`frame`, and a column `chainage_m` or `chainage_km`"
    )


def _column(cells: list[str], names: set[str], units: dict[str, float]) -> _Column | None:
    """A heading with any unknown word is passed over, for that word may be a unit."""
    found = []
    for place, cell in enumerate(cells):
        words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()))
        scales = [units[word] for word in words & units.keys()]
        if words & names and words <= {*names, *units, *_FILLERS} and len(scales) <= 1:
            found.append(_Column(place, cell.strip(), scales[0] if scales else 1))
    if len(found) > 1:
        raise ValueError(f"`{found[0].name}` and `{found[1].name}` could both be meant; keep one of them")
    return found[0] if found else None


def _rows(lines: list[str], start: int, delimiter: str, key: _Column, chainage: _Column) -> Iterator[_Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    for cells in reader:
        line = start + reader.line_num
        if cells == header or not "".join(cells).strip() or cells[0].startswith("# "):
            continue
        if len(cells) <= max(key.place, chainage.place) or "".join(cells[len(header) :]).strip():
            raise ValueError(f"line {line} has {len(cells)} cells, and the header has {len(header)}")
        yield _Row(line, cells[key.place].strip(), cells[chainage.place].strip())


def _numbers(rows: list[_Row], delimiter: str) -> list[tuple[float, float]]:
    """The whole file tells whether a comma is a decimal mark or sets off thousands."""
    points = _read(rows, decimal=".", thousands=",")
    if len(points) == len(rows) and delimiter == "," and not any("," in r.key + r.chainage for r in rows):
        return points
    commas = _read(rows, decimal=",", thousands=".")
    best = max(points, commas, key=len)
    if len(best) < len(rows):
        row = rows[len(best)]
        raise ValueError(f"line {row.line}: expected two plain numbers, got `{row.key}` and `{row.chainage}`")
    if len(points) == len(commas) and points != commas:
        row = next(row for row, a, b in zip(rows, points, commas, strict=True) if a != b)
        raise ValueError(
            f"line {row.line}: `{row.key}` or `{row.chainage}` could hold decimals or thousands; "
            "save the numbers with one, two or four decimals"
        )
    return best


def _read(rows: list[_Row], decimal: str, thousands: str) -> list[tuple[float, float]]:
    """The rows up to the first that does not fit these marks."""
    spacers = f"{thousands}' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{spacers}]\d{{3}})+)"
    number = rf"[-+\N{{MINUS SIGN}}]?(?=[{decimal}]?\d){whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d\d?)?"
    # All rows are matched and converted as one text, which is several times faster than cell by cell.
    fitting = re.match(rf"(?:{number}\t{number}\n)*+", "".join(f"{r.key}\t{r.chainage}\n" for r in rows))
    assert fitting
    plain = fitting[0].translate(str.maketrans(f"{decimal}\N{MINUS SIGN}", ".-", spacers))
    values = list(map(float, plain.split()))
    return list(zip(values[0::2], values[1::2], strict=True))
