"""YOLO labels: a text file for each image, with a class number and a box or polygon on each line."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from inspectd.dataset.sample import DatasetError, Sample, Truth, frames, visible_files
from inspectd.dataset.yolo_layout import CLASS_LISTS, DESCRIPTIONS, Layout, text

PICTURES = {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp"}
IMAGES = PICTURES | {".fit", ".fits", ".h5", ".npy", ".tif", ".tiff"}
OVERHANG = 0.5
"""Boxes are drawn past the image's edge, but a share that is further out than this is in other units."""
COPY_MARK = re.compile(r"\.rf\.[0-9a-f]{32}$")
"""What tells Roboflow's augmented copies of one image apart."""


def is_labelled(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() in DESCRIPTIONS
    files = list(visible_files(path))
    if any(file.name.lower() in (*CLASS_LISTS, "data.yaml") for file in files):
        return True
    texts = {file.stem for file in files if file.suffix.lower() == ".txt"}
    return any(file.stem in texts for file in files if file.suffix.lower() in IMAGES)


def read(path: Path) -> list[Sample]:
    """An image with an empty label file, or with none, is one on which there is nothing to find."""
    layout = Layout(path)
    labels = _label_files(layout.root, layout.files)
    if not any(labels.values()):
        raise DatasetError(
            f"{path}: found no images with label files in or below {layout.root}; "
            "a labelling tool may leave the images out of its export unless it is asked for them"
        )
    names, splits = layout.names(), layout.splits(list(labels))
    with_keypoints = "kpt_shape" in layout.keys
    return [
        Sample(
            path=image,
            truths=_truths(label_file, image, names, with_keypoints) if label_file else [],
            group=str(image.with_name(COPY_MARK.sub("", image.stem))),
            split=splits[image],
        )
        for image, label_file in labels.items()
    ]


def _label_files(root: Path, files: Sequence[Path]) -> dict[Path, Path | None]:
    """Each image's. It lies beside the image, or where `labels` takes the place of the folder `images`."""

    def folders(file: Path) -> list[str]:
        return [part.lower() for part in file.relative_to(root).parts[:-1]]

    def key(file: Path) -> tuple[str, ...]:
        return *(part for part in folders(file) if part not in ("images", "labels")), file.stem

    texts: dict[tuple[str, ...], Path] = {}
    for file in files:
        is_labels = file.suffix.lower() == ".txt" and file.name.lower() not in CLASS_LISTS
        if is_labels and texts.setdefault(key(file), file) != file:
            raise DatasetError(f"{texts[key(file)]} and {file} label the same image; keep one")
    images = [file for file in files if file.suffix.lower() in IMAGES]
    # Elsewhere, pictures are such as the plots of a training run.
    labelled = {image.parent for image in images if key(image) in texts}
    images = [image for image in images if image.parent in labelled or "images" in folders(image)]
    found = {image: texts.get(key(image)) for image in images}

    # Either alone is usual. Together they mean that names differ, and that defects would pass for sound.
    if bare := next((image for image, label_file in found.items() if label_file is None), None):
        for file in sorted(set(texts.values()) - set(found.values())):
            if re.match(r"\s*\d+\s+[\d.]", text(file)):
                raise DatasetError(
                    f"{file} has no image, and {bare} has no labels; give the two one name, or remove one"
                )
    return found


def _truths(path: Path, image: Path, names: Mapping[str, str], with_keypoints: bool) -> list[Truth]:
    lines = [(n, line.split()) for n, line in enumerate(text(path).splitlines(), 1) if line.strip()]
    if not lines:
        return []
    width, height = _size(image)
    truths = []
    for number, (kind, *cells) in lines:
        where = f"{path}, line {number}"
        left, top, right, bottom = _corners(where, cells[:4] if with_keypoints else cells)
        x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
        box = x, y, max(round(right * width) - x, 1), max(round(bottom * height) - y, 1)
        truths.append(Truth(_label(where, re.sub(r"[.,]0*$", "", kind), names), box))
    return list(dict.fromkeys(truths))


def _label(where: str, kind: str, names: Mapping[str, str]) -> str:
    if kind in names:
        return names[kind]
    if names:
        raise DatasetError(f"{where}: expected one of the class numbers {', '.join(names)}, got `{kind}`")
    if kind != "0":
        raise DatasetError(
            f"{where}: class `{kind}` has no name; add a classes.txt, with a name a line, "
            "or name the folder that holds data.yaml"
        )
    return "defect"


def _corners(where: str, cells: Sequence[str]) -> list[float]:
    """Left, top, right and bottom, as shares of the image. A fifth number is a model's confidence."""
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        raise DatasetError(f"{where}: expected numbers, got `{' '.join(cells)}`") from None
    if len(values) in (4, 5):
        x, y, width, height = values[:4]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
    else:
        raise DatasetError(
            f"{where}: expected a class, then centre x, centre y, width and height, or a polygon"
        )
    if not all(map(math.isfinite, values)) or min(corners) < -OVERHANG or max(corners) > 1 + OVERHANG:
        raise DatasetError(f"{where}: expected shares of the image's size from 0 to 1, and not pixels")
    left, top, right, bottom = clipped = [min(max(corner, 0), 1) for corner in corners]
    if left >= right or top >= bottom:
        raise DatasetError(f"{where}: the box is empty, or lies outside the image")
    return clipped


def _size(path: Path) -> tuple[int, int]:
    """The width and height as the image is shown, from its header where that is enough."""
    if path.suffix.lower() not in PICTURES:
        height, width = frames(path, most=1)[0].pixels.shape[:2]
        return width, height
    try:
        with Image.open(path) as image:
            # Asked for EXIF data that its header lacks, a PNG is decoded whole.
            turn = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
            return (image.height, image.width) if turn > 4 else image.size
    except (OSError, Image.DecompressionBombError) as error:
        raise DatasetError(f"{path}: cannot be read: {error}") from None
