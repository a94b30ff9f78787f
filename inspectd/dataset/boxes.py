"""The project's own layout: a folder with `images/`, `boxes.csv` and, optionally, `images.csv`."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from inspectd.dataset.sample import DatasetError, Sample, Truth, visible_files
from inspectd.dataset.tables import rows, split_of
from inspectd.events import Box
from inspectd.frame import Frame

BOX_COLUMNS = ("file", "label", "x", "y", "width", "height")
NOT_IMAGES = {".csv", ".db", ".ini", ".json", ".md", ".txt", ".xlsx", ".xml"}


def read(folder: Path) -> list[Sample]:
    """Every sample of the set. A file with no box is one on which there is nothing to find."""
    images = folder / "images" if (folder / "images").is_dir() else folder

    def locate(where: str, name: str) -> Path:
        for base in (images, folder):
            if (path := base / name.replace("\\", "/")).is_file():
                return path
        raise DatasetError(f"{where}: there is no file `{name}` in {images}")

    listed: dict[Path, dict[str, str]] = {}
    if (folder / "images.csv").is_file():
        for where, row in rows(folder / "images.csv", ["file"]):
            row["split"] = split_of(where, row) or ""
            if listed.setdefault(locate(where, row["file"]), row) != row:
                raise DatasetError(f"{where}: `{row['file']}` is listed twice")
    else:
        listed = {path: {} for path in visible_files(images) if path.suffix.lower() not in NOT_IMAGES}
    if not listed:
        return []

    truths: dict[Path, list[Truth]] = {path: [] for path in listed}
    for where, row in rows(folder / "boxes.csv", BOX_COLUMNS):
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
