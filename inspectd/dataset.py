"""Labelled data sets: a folder with `images/`, `boxes.csv` and, optionally, `images.csv`."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from inspectd import plugins
from inspectd.driver import Opening
from inspectd.errors import InspectdError
from inspectd.events import Box
from inspectd.frame import Frame, Lost
from inspectd.settings import choices

BOX_COLUMNS = ("file", "label", "x", "y", "width", "height")
SPLITS = ("train", "validation", "test")
NOT_IMAGES = {".csv", ".db", ".ini", ".json", ".md", ".txt", ".xlsx", ".xml"}


class DatasetError(InspectdError):
    """A data set cannot be read or written as it is."""


@dataclass(frozen=True, slots=True)
class Truth:
    """Something that is known to be in a frame."""

    label: str
    box: Box


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """One labelled file. Samples of one `group` may show the same thing, so no split parts them."""

    path: Path
    truths: Sequence[Truth]
    group: str
    split: str | None

    def frame(self, shots: bool = False) -> Frame:
        """Read it through the `files` driver, so that training sees what a station sees."""
        settings = plugins.driver_settings({"type": "files", "path": self.path})
        with closing(settings.open(Opening(shots=shots))) as driver:
            items = filter(None, driver.frames())
            first, second = next(items, None), next(items, None)
        if isinstance(first, Lost):
            raise DatasetError(f"{self.path}: {first.detail or first.reason}")
        if first is None or second is not None:
            raise DatasetError(f"{self.path}: expected a file of exactly one frame")
        return first


def read(folder: Path) -> list[Sample]:
    """Every sample of the set. A file with no box is one on which there is nothing to find."""
    if not (folder / "boxes.csv").is_file():
        raise DatasetError(f"{folder}: not a data set, because it has no boxes.csv")
    images = folder / "images" if (folder / "images").is_dir() else folder

    def locate(where: str, name: str) -> Path:
        for base in (images, folder):
            if (path := base / name.replace("\\", "/")).is_file():
                return path
        raise DatasetError(f"{where}: there is no file `{name}` in {images}")

    listed: dict[Path, dict[str, str]] = {}
    if (folder / "images.csv").is_file():
        for where, row in _rows(folder / "images.csv", ["file"]):
            row["split"] = row.get("split", "").lower()
            if row["split"] and row["split"] not in SPLITS:
                raise DatasetError(
                    f"{where}: unknown split `{row['split']}`; {choices(row['split'], SPLITS)}"
                )
            if listed.setdefault(locate(where, row["file"]), row) != row:
                raise DatasetError(f"{where}: `{row['file']}` is listed twice")
    else:
        files = (path for path in sorted(images.rglob("[!.]*")) if path.is_file())
        listed = {path: {} for path in files if path.suffix.lower() not in NOT_IMAGES}
    if not listed:
        raise DatasetError(f"{folder}: the data set has no images")

    truths: dict[Path, list[Truth]] = {path: [] for path in listed}
    for where, row in _rows(folder / "boxes.csv", BOX_COLUMNS):
        if (path := locate(where, row["file"])) not in truths:
            raise DatasetError(f"{where}: `{row['file']}` is not listed in images.csv")
        if (truth := Truth(row["label"].lower(), _box(where, row))) not in truths[path]:
            truths[path].append(truth)
    return [
        Sample(
            path=path,
            truths=truths[path],
            group=f"{folder}/{row.get('group') or path.relative_to(folder)}",
            split=row.get("split") or None,
        )
        for path, row in listed.items()
    ]


def write(folder: Path, examples: Iterable[tuple[Frame, Sequence[Truth], str]]) -> None:
    """Write frames, each with its truths and split, as a new set. Shots and floats become `.npy` files."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DatasetError(f"{folder}: it already exists; name a new or empty folder")
    (folder / "images").mkdir(parents=True)
    with (
        (folder / "images.csv").open("w", newline="", encoding="utf-8") as image_file,
        (folder / "boxes.csv").open("w", newline="", encoding="utf-8") as box_file,
    ):
        images, boxes = csv.writer(image_file), csv.writer(box_file)
        images.writerow(("file", "width", "height", "group", "split"))
        boxes.writerow(BOX_COLUMNS)
        for number, (frame, truths, split) in enumerate(examples):
            pixels, shot = frame.pixels, frame.times is not None
            if shot or pixels.dtype not in (np.uint8, np.uint16):
                np.save(folder / "images" / (name := f"{number:06}.npy"), pixels)
            else:
                Image.fromarray(pixels).save(
                    folder / "images" / (name := f"{number:06}.png"), compress_level=1
                )
            height, width = pixels.shape[1:3] if shot else pixels.shape[:2]
            images.writerow((name, width, height, number, split))
            boxes.writerows((name, truth.label, *truth.box) for truth in truths)


def _rows(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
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


def _box(where: str, row: dict[str, str]) -> Box:
    def pixels(column: str) -> int:
        whole, mark, fraction = row[column].replace(",", ".").partition(".")
        if mark and len(fraction) == 3 and whole.isdigit() and 0 < int(whole) < 10:
            raise DatasetError(
                f"{where}: {column} `{row[column]}` is ambiguous; write whole pixels, digits only"
            )
        try:
            return round(float(whole + mark + fraction))
        except (ValueError, OverflowError):
            raise DatasetError(f"{where}: {column} `{row[column]}` is not a number") from None

    x, y, width, height = map(pixels, BOX_COLUMNS[2:])
    if width < 1 or height < 1:
        raise DatasetError(f"{where}: width and height must be at least 1, in pixels and not as fractions")
    return x, y, width, height
