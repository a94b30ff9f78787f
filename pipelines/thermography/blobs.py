"""What the paper leaves to a person: choosing the image that holds the defects, and finding them in it."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection
from inspectd.pipelines.thermography.labels import DEFECT
from inspectd.pipelines.thermography.texture import deviation, flattened

SIGMAS = 6
"""How far a blob's peak must stand above the image's texture to score one half."""
LEAST_AREA_PX = 8
LEAST_SPREAD = 0.05
"""As a share of the whole image's deviation. Without it, an image with no noise would be all blobs."""
BACKGROUND_CELL_PX = 8


def smoothed(image: Pixels) -> Pixels:
    """The paper's 5×5 Gaussian blur."""
    return cv2.GaussianBlur(image, (5, 5), 0)


def choose(images: Pixels, judged: Pixels) -> tuple[int, Pixels]:
    """The image in which most stands out, and its prominence.

    Defects are few and strong. Lamps, weave and noise are everywhere, and so set the unit of prominence.
    """
    prominences = [prominence(image, judged) for image in images]
    best = int(np.argmax([np.log1p((np.abs(image) - 3.5).clip(0)).sum() for image in prominences]))
    return best, prominences[best]


def prominence(image: Pixels, judged: Pixels) -> Pixels:
    """The blurred image over its background, in robust deviations, and with what stands out made bright."""
    flat = smoothed(flattened(image[..., None], judged)[..., 0])
    flat = (flat - _background(flat, judged)) * judged
    flat /= max(float(deviation(flat[judged])), LEAST_SPREAD * image[judged].std(), 1e-9)
    upright: Pixels = flat if (flat**3).sum() >= 0 else -flat
    return upright


def detect(prominent: Pixels, threshold: float) -> list[Detection]:
    """A plain threshold, on both signs. Each blob is outlined at half its peak."""
    found = []
    for image in (prominent, -prominent):
        count, owners, boxes, _ = cv2.connectedComponentsWithStats((image > SIGMAS / 2).astype(np.uint8))
        for n in range(1, count):
            x, y, width, height, area = boxes[n].tolist()
            blob = image[y : y + height, x : x + width] * (owners[y : y + height, x : x + width] == n)
            score = float(1 / (1 + (SIGMAS / blob.max()) ** 4))
            if area >= LEAST_AREA_PX and score >= threshold:
                left, top, across, down = cv2.boundingRect((blob >= blob.max() / 2).astype(np.uint8))
                corners = (x + left, y + top, x + left + across, y + top + down)
                found.append(Detection(DEFECT, round(score, 4), corners, True))
    return sorted(found, key=lambda detection: -detection.score)


def _background(image: Pixels, judged: Pixels) -> Pixels:
    """A running median over five cells, which follows the lamps and passes over smaller defects."""
    cells = tuple(max(side // BACKGROUND_CELL_PX, 1) for side in image.shape[::-1])
    total, share = (
        cv2.resize(layer.astype(np.float32), cells, interpolation=cv2.INTER_AREA)
        for layer in (image * judged, judged)
    )
    # Extended along its slope, or a dim corner would stand out.
    extended = np.pad(total / share.clip(0.01), 3, "reflect", reflect_type="odd")
    rows, columns = (round(side / count) for side, count in zip(image.shape, cells[::-1], strict=True))
    size = (image.shape[1] + 2 * columns, image.shape[0] + 2 * rows)
    background: Pixels = cv2.resize(cv2.medianBlur(extended, 5)[2:-2, 2:-2], size)[
        rows:-rows, columns:-columns
    ]
    return background
