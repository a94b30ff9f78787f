"""The CSV files of a data set, as spreadsheets and people write them."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from inspectd.dataset.sample import SPLITS, DatasetError
from inspectd.settings import choices


def rows(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header, with its place. Spreadsheets choose the separator, and people add titles."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise DatasetError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    header: list[str] = []
    for separator in ",;\t":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if set(required) <= set(names := [cell.lower() for cell in cells]):
                header = names
            elif header and any(cells):
                where, row = f"{path}, line {reader.line_num}", dict(zip(header, cells, strict=False))
                if any(cells[len(header) :]):
                    raise DatasetError(f"{where}: more cells than the header has")
                if empty := [column for column in required if not row.get(column)]:
                    raise DatasetError(f"{where}: `{empty[0]}` is empty")
                yield where, row
        if header:
            return
    raise DatasetError(f"{path}: expected a header with the columns {', '.join(required)}")


def split_of(where: str, row: dict[str, str]) -> str | None:
    split = row.get("split", "").lower()
    if split and split not in SPLITS:
        raise DatasetError(f"{where}: unknown split `{split}`; {choices(split, SPLITS)}")
    return split or None
