"""The reference: a TOML file that people read and edit, with photos of good boards beside it."""

import hashlib
import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from msgspec import Meta
from PIL import Image

from inspectd.errors import SettingsError
from inspectd.frame import Pixels
from inspectd.settings import Settings, parse

MOST_PHOTOS = 12
Place = Annotated[int, Meta(ge=0, le=100_000)]
Length = Annotated[int, Meta(ge=2, le=100_000)]
Shift = Annotated[float, Meta(ge=1, le=200)]

HEADER = """\
# A golden board, from `inspectd teach`. Edit it freely: {preview} shows it as it was taught.
# Positions are pixels of the first photo. Everything within the outline is compared, listed or not.
# A part is NAME = {{ label = "...", box = [x, y, width, height] }}, and may also have:
#   max_shift_px = 8      its own tolerance
#   either_way = true     it has no polarity, so it may be turned by 180 degrees
#   ignore = true         nothing in its box is compared: an option, or a serial number
"""


class Part(Settings, frozen=True, kw_only=True):
    box: tuple[Place, Place, Length, Length]
    label: str = "part"
    max_shift_px: Shift | None = None
    either_way: bool = False
    ignore: bool = False


class _File(Settings, frozen=True, kw_only=True):
    photos: Annotated[list[Path], Meta(min_length=1, max_length=MOST_PHOTOS)]
    outline: Annotated[list[tuple[Place, Place]], Meta(min_length=3, max_length=1000)]
    parts: Annotated[dict[str, dict[str, Any]], Meta(max_length=20_000)] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Reference:
    name: str
    photos: dict[str, Pixels]
    """8-bit RGB, by the names that messages give them."""
    outline: Pixels
    parts: dict[str, Part]


def read(path: Path) -> Reference:
    try:
        text = path.read_text("utf-8-sig")
        file = parse(_File, tomllib.loads(text), base=path.parent)
        parts = {name: parse(Part, table, where=f"parts.{name}") for name, table in file.parts.items()}
        photos = {photo.name: _photo(photo) for photo in file.photos}
        _check_places(next(iter(photos.values())), file.outline, parts)
    except OSError as error:
        raise SettingsError(f"reference {path}: {error.strerror}; `inspectd teach` writes one") from None
    except UnicodeDecodeError:
        raise SettingsError(f"reference {path}: expected the UTF-8 TOML file of `inspectd teach`") from None
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise SettingsError(f"reference {path}: {error}") from None
    digest = hashlib.sha256(text.encode())
    for photo in photos.values():
        digest.update(photo.data)
    name = f"{path.stem}@{digest.hexdigest()[:12]}"
    return Reference(name=name, photos=photos, outline=np.array(file.outline, np.int32), parts=parts)


def write(path: Path, reference: Reference, preview: str) -> None:
    """The photos come first, so that the file never names one that is not there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [photo.name for photo in photo_paths(path)[: len(reference.photos)]]
    for name, photo in zip(names, reference.photos.values(), strict=True):
        Image.fromarray(photo).save(path.with_name(name), compress_level=1)
    lines = [f"photos = {_toml(names)}", f"outline = {reference.outline.tolist()}", "", "[parts]"]
    for name, part in reference.parts.items():
        key = name if name.isascii() and name.isidentifier() else _toml(name)
        lines.append(f"{key} = {{ label = {_toml(part.label)}, box = {list(part.box)} }}")
    path.write_text("\n".join([HEADER.format(preview=preview), *lines, ""]), "utf-8")


def photo_paths(path: Path) -> list[Path]:
    return [path.with_name(f"{path.stem}.{n + 1}.png") for n in range(MOST_PHOTOS)]


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _photo(path: Path) -> Pixels:
    photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) if path.is_file() else None
    if photo is None:
        raise SettingsError(f"photos: cannot read {path}; keep the photos beside the reference")
    return photo


def _check_places(photo: Pixels, outline: Sequence[tuple[int, int]], parts: dict[str, Part]) -> None:
    height, width = photo.shape[:2]
    corners = [("outline", corner) for corner in outline]
    for name, part in parts.items():
        corners.append((f"parts.{name}.box", (part.box[0] + part.box[2], part.box[1] + part.box[3])))
    for key, (x, y) in corners:
        if x > width or y > height:
            raise SettingsError(f"{key}: it reaches beyond the first photo, which is {width}×{height}")
