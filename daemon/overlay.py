"""Pictures for people: a frame stretched to be seen, with its findings drawn on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.events import Finding
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection

RED, AMBER, GREEN, BLUE, GREY = (255, 72, 72), (255, 190, 60), (70, 210, 130), (90, 170, 255), (170, 170, 170)
VERDICT_COLOURS = {"fail": RED, "pass": GREEN, "not_inspectable": AMBER}
CLOSE_UP_PX = 640
BANNER_PX = 28
MOST_LABELS = 40  # more would hide the picture


def is_signal(frame: Frame) -> bool:
    """A shot, or a piece of a run of sensors, is shown by the pipeline's first picture of its size."""
    return frame.times is not None or frame.chunk is not None


def display(frame: Frame, inspection: Inspection) -> Pixels:
    """The frame in 8 bits: stretched or, where raw values show little, as its pipeline draws it."""
    pixels = frame.pixels if frame.times is None else frame.pixels[len(frame.pixels) // 2]
    if is_signal(frame):
        for draw in inspection.images.values():
            if (picture := draw()).shape[:2] == pixels.shape[:2]:
                return picture
    step = max(1, max(pixels.shape[:2]) // 256)
    sample = pixels[::step, ::step]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.1, 99.9)) if sample.size else (0, 0)
    if pixels.dtype == np.uint8:
        low = 0  # black is black on an ordinary camera; thermal counts sit on a large offset
    # A floor on the span keeps the noise of a blank frame from looking like a picture.
    span = max(high - low, frame.full_scale / (8 if pixels.dtype == np.uint8 else 1000))
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels.astype(np.float32))
    return cv2.addWeighted(pixels, 255 / span, pixels, 0, -low * 255 / span, dtype=cv2.CV_8U)


def annotated(
    frame: Frame, inspection: Inspection, verdict: str | None = None, longest: int = 1600
) -> Pixels:
    """The whole frame with the part's outline, what was not judged, every finding, and the verdict."""
    shown = display(frame, inspection)
    side = max(shown.shape[:2])
    scale = min(longest, max(side, CLOSE_UP_PX)) / side
    canvas = _canvas(shown, scale)
    for box in inspection.unjudged:
        x, y, width, height = (max(round(v * scale), 0) for v in box)
        region = canvas[y : y + height, x : x + width]
        region[:] = region // 2 + np.array(AMBER, np.uint8) // 4
    if len(inspection.outline):
        corners = np.round(np.array(inspection.outline) * scale).astype(np.int32)
        cv2.polylines(canvas, [corners], True, BLUE, 1, cv2.LINE_AA)
    canvas = np.pad(canvas, ((0, 0), (0, max(320 - canvas.shape[1], 0)), (0, 0)))
    for n, finding in enumerate(inspection.findings):
        _mark(canvas, finding, (0, 0), scale, labelled=n < MOST_LABELS)
    if verdict is None:
        return canvas
    banner = np.zeros((BANNER_PX, *canvas.shape[1:]), np.uint8)
    reason = f": {inspection.reason}" if verdict == "not_inspectable" and inspection.reason else ""
    _write(banner, verdict + reason, (8, 20), VERDICT_COLOURS[verdict])
    return np.vstack([banner, canvas])


def close_up(shown: Pixels, finding: Finding) -> Pixels:
    """One finding with its surroundings."""
    x, y, width, height = finding.box
    side = max(3 * width, 3 * height, min(shown.shape[:2]) // 3, 96)
    left = int(np.clip(x + (width - side) // 2, 0, max(shown.shape[1] - side, 0)))
    top = int(np.clip(y + (height - side) // 2, 0, max(shown.shape[0] - side, 0)))
    crop = shown[top : top + side, left : left + side]
    scale = CLOSE_UP_PX / max(crop.shape[:2])
    canvas = _canvas(crop, scale)
    _mark(canvas, finding, (left, top), scale)
    return canvas


def shrunk(picture: Pixels, longest: int) -> Pixels:
    """Halved until it fits, which OpenCV averages several times faster than any other ratio."""
    while max(picture.shape[:2]) > longest:
        size = [max(side // 2, 1) for side in picture.shape[1::-1]]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
    return picture


def encode(picture: Pixels, suffix: str, quality: int = 95) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, bgr, options)[1].tobytes()


def _canvas(shown: Pixels, scale: float) -> Pixels:
    size = [max(round(side * scale), 1) for side in shown.shape[1::-1]]
    resized = cv2.resize(shown, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR)
    return cv2.cvtColor(resized, cv2.COLOR_GRAY2RGB) if resized.ndim == 2 else resized


def _mark(
    canvas: Pixels, finding: Finding, origin: tuple[int, int], scale: float, labelled: bool = True
) -> None:
    x, y, width, height = finding.box
    # The frame stands off the box, so that it does not hide the edge of a small defect.
    left, top = round((x - origin[0]) * scale) - 3, round((y - origin[1]) * scale) - 3
    right, bottom = left + round(width * scale) + 6, top + round(height * scale) + 6
    colour = RED if finding.fails else GREY
    cv2.rectangle(canvas, (left, top), (right, bottom), colour, 2)
    if labelled:
        baseline = top - 7 if top > 24 else min(bottom + 18, canvas.shape[0] - 6)
        _write(canvas, f"{finding.label} {finding.score:.2f}", (left, baseline), colour)


def _write(canvas: Pixels, text: str, at: tuple[int, int], colour: Sequence[int]) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
    x, y = max(min(at[0], canvas.shape[1] - width - 2), 2), at[1]
    cv2.rectangle(canvas, (x - 2, y - height - 2), (x + width + 2, y + below), (0, 0, 0), cv2.FILLED)
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
