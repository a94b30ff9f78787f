"""The paper's third part: call the located rail intact or defective."""

import math

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.rail.strip import planes

NAME = "rail-orbitcnn"
"""What its model files are for."""
LABELS = ("intact", "defect")
OVERLAP = 0.4


def spans(rows: int, length: int) -> list[tuple[int, int]]:
    """The rows of each piece of a strip. A long strip is cut, since squeezing it would erase a pit."""
    spare = max(rows - length, 0)
    starts = np.linspace(0, spare, math.ceil(spare / (length * (1 - OVERLAP))) + 1).astype(int)
    return [(start, min(start + length, rows)) for start in starts.tolist()]


def stretched(piece: Pixels, length: int) -> Pixels:
    """The planes of a piece, at the network's length."""
    return np.stack([cv2.resize(plane, (plane.shape[1], length)) for plane in piece])


def piece_scores(classifier: Classifier, strip: Pixels) -> Pixels:
    """The chance that each of the `spans` is defective. A rail is as defective as its worst piece."""
    length, whole = classifier.info.heights[0], planes(strip)
    pieces = [stretched(whole[:, start:end], length) for start, end in spans(len(strip), length)]
    return classifier.scores(np.stack(pieces))[:, 1]
