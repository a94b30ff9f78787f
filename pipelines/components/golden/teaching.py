"""Makes a reference from photos of good boards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
from PIL import Image

from inspectd.errors import InspectdError
from inspectd.events import Finding
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.board import Board, Tolerances
from inspectd.pipelines.components.golden.evidence import preview
from inspectd.pipelines.components.golden.judgement import judge
from inspectd.pipelines.components.golden.outline import find_outline
from inspectd.pipelines.components.golden.planes import corners
from inspectd.pipelines.components.golden.reference import Part, Reference, write
from inspectd.pipelines.components.naming import Namer

PREVIEW = ".parts.jpg"
NEAR_SHARE = 0.03
"""Of the photo's size. A part whose middle is farther outside the outline is something on the belt."""


def taught(photos: Mapping[str, Pixels], listed: Sequence[Finding]) -> Reference:
    """`listed` are the parts in the first photo. They are numbered by label, from the top down."""
    first, photo = next(iter(photos.items()))
    if (outline := find_outline(photo)) is None:
        raise InspectdError(f"{first}: it shows no board")
    parts, counts = {}, Counter[str]()
    for found in sorted(listed, key=lambda part: (part.label, part.box[1], part.box[0])):
        depth = cv2.pointPolygonTest(outline, corners(found.box).mean(0).tolist(), True)
        if depth > -NEAR_SHARE * max(photo.shape) and min(found.box[2:]) > 1:
            counts[found.label] += 1
            parts[f"{found.label}_{counts[found.label]}"] = Part(box=found.box, label=found.label)
    return Reference(name=first, photos=dict(photos), outline=outline, parts=parts)


def checked(reference: Reference, tolerances: Tolerances, namer: Namer) -> tuple[Reference, list[str]]:
    """Without the photos in which the first one's board is not found, and warnings about all that differ."""
    (first, photo), *others = reference.photos.items()
    board = Board(replace(reference, photos={first: photo}), tolerances, namer)
    kept, notes = {first: photo}, []
    for name, other in others:
        inspection = judge(board, other)
        if inspection.reason in ("no_board", "other_board", "too_small"):
            notes.append(f"{name} is left out: the board of {first} was not found in it")
            continue
        kept[name] = other
        if inspection.reason == "out_of_frame":
            notes.append(f"{name} shows only part of the board, so frames that look like it cannot pass")
        elif inspection.reason:
            notes.append(f"{name} is unlike {first} ({inspection.reason}); make sure that it is a good board")
        for fault in inspection.findings:
            where = fault.measures["part"] or f"x {fault.box[0]}, y {fault.box[1]}"
            notes.append(f"{name} differs from {first} at {where} ({fault.label}), which is now allowed")
    reference = replace(reference, photos=kept)
    if len(kept) > 1:
        Board(reference, tolerances, namer)  # raises if a station could not load it
    return reference, notes


def save(reference: Reference, path: Path) -> Path:
    """Writes the reference, and returns the picture that shows it."""
    picture = path.with_name(path.stem + PREVIEW)
    write(path, reference, picture.name)
    Image.fromarray(preview(reference)).save(picture, quality=92)
    return picture
