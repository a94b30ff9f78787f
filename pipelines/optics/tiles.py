"""The published method: classify tiles at two scales, threshold the damaged ones, and join the two masks."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.detector import Detection

TILE = 35
SCALES = (35, 50)
LABELS = ("background", "damage_site")
MIDDLE, DEVIATION = 128, 12
"""A standardised tile's median, and the grey levels to one standard deviation of its clutter."""


def cut(image: Pixels, side: int) -> Pixels:
    """Rows × columns × `side` × `side`. As published, what is left over below and to the right is ignored."""
    rows, columns = image.shape[0] // side, image.shape[1] // side
    return image[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)


def standardised(tile: Pixels) -> Pixels:
    """35×35 bytes that depend on neither the camera's gain nor its bit depth."""
    tile = cv2.resize(tile.astype(np.float32), (TILE, TILE), interpolation=cv2.INTER_AREA)
    ranked = np.sort(tile, None)
    low, median, high = ranked[[ranked.size // 4, ranked.size // 2, ranked.size * 3 // 4]].tolist()
    # The nearer quartile, since a site that fills much of the tile moves the other.
    deviation = max(min(median - low, high - median) / 0.675, float(tile.std()) / 8, 1e-12)
    levels: Pixels = np.rint((tile - median) * (DEVIATION / deviation) + MIDDLE)
    return levels.clip(0, 255).astype(np.uint8)


def find_in_tiles(image: Pixels, classifier: Classifier, threshold: float) -> list[Detection]:
    scores = np.zeros(image.shape, np.float32)
    for side in SCALES:
        for row, marks in zip(cut(image, side), cut(scores, side), strict=True):
            tiles = np.array([standardised(tile) for tile in row], np.uint8).reshape(-1, 1, TILE, TILE)
            for tile, mark, score in zip(tiles, marks, classifier.scores(tiles)[:, 1], strict=True):
                if score >= threshold:
                    mask = cv2.resize(
                        _binarised(tile[0]), (side, side), interpolation=cv2.INTER_NEAREST_EXACT
                    )
                    np.maximum(mark, mask * score, out=mark)
    _, _, regions, _ = cv2.connectedComponentsWithStats((scores > 0).view(np.uint8))
    found = [
        Detection(LABELS[1], round(float(scores[y : y + h, x : x + w].max()), 4), (x, y, x + w, y + h), True)
        for x, y, w, h, _ in regions[1:].tolist()
    ]
    return sorted(found, key=lambda detection: -detection.score)


def _binarised(tile: Pixels) -> Pixels:
    """The region round the extreme of the median-filtered tile, above a threshold that adapts to both."""
    signal = cv2.medianBlur(tile, 5).astype(np.float32) - MIDDLE
    extreme = np.unravel_index(abs(cv2.blur(signal, (5, 5))).argmax(), signal.shape)
    high = signal * np.sign(signal[extreme]) > max(abs(signal[extreme]) / 2, 1.5 * DEVIATION)
    _, regions = cv2.connectedComponents(high.view(np.uint8))
    mask: Pixels = (high & (regions == regions[extreme])).view(np.uint8)
    return mask
