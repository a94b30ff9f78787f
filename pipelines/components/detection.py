"""The default method: propose boxes, name and trim each, and keep one for each part."""

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import areas, shared, sides, strongest
from inspectd.pipelines.components.naming import Namer
from inspectd.pipelines.components.proposals import Proposer
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.detector import Detection

PROPOSERS_SAY = 0.4
"""Its exponent in the geometric mean that is a part's score. The rest is the namer's."""
SAME_PART = 0.3
"""The intersection over union above which two findings are of one part."""


def detect(photo: Pyramid, proposer: Proposer, namer: Namer, threshold: float) -> list[Detection]:
    """Strongest first."""
    proposals = proposer.propose(photo)
    chances, boxes = namer.look(photo, proposals.boxes)
    if not proposer.is_fast:
        again = in_doubt(chances, proposals.boxes, boxes)
        second_chances, second_boxes = namer.look(photo, boxes[again], (-1, -1))
        chances[again], boxes[again] = (
            (chances[again] + second_chances) / 2,
            (boxes[again] + second_boxes) / 2,
        )
    boxes = boxes.clip(0, (photo.width, photo.height) * 2)
    scores = chances[:, :-1].max(1) ** (1 - PROPOSERS_SAY) * proposals.scores**PROPOSERS_SAY
    kept = strongest(boxes, scores, SAME_PART)
    boxes, labels, scores = boxes[kept], chances[kept, :-1].argmax(1), scores[kept]
    scores *= 1 - within_its_like(boxes, labels, scores)
    return [
        Detection(namer.info.labels[labels[n]], round(float(scores[n]), 4), tuple(boxes[n].tolist()), False)
        for n in np.argsort(-scores, kind="stable")
        if scores[n] >= threshold
    ]


def in_doubt(chances: Pixels, proposed: Pixels, trimmed: Pixels) -> Pixels:
    """Which boxes deserve a second look: they may hold a part, and its name is unsure or they moved far."""
    moved = (abs(trimmed - proposed) / np.tile(sides(proposed), 2)).sum(1) > 0.35
    doubtful: Pixels = (chances[:, -1] < 0.7) & (moved | (chances[:, :-1].max(1) < 0.9))
    return doubtful


def within_its_like(boxes: Pixels, labels: Pixels, scores: Pixels) -> Pixels:
    """The score of a larger part of the same label around each: two pins of a header are no header."""
    around = np.zeros(len(boxes))
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        area = areas(boxes[own])
        holds = (shared(boxes[own], boxes[own]) > 0.8 * area[:, None]) & (area > area[:, None])
        around[own] = (holds * scores[own]).max(1)
    return around
