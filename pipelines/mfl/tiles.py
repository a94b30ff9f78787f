"""The published method: each stretch of pipe becomes a 140×320 pseudo-colour image, and gets one label."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.mfl.feature import Feature, spans
from inspectd.pipelines.mfl.labels import DEFECT, GIRTH_WELD, PLAIN, SPIRAL_WELD
from inspectd.pipelines.mfl.leakage import Leakage
from inspectd.pipelines.mfl.planes import compressed

LABELS = (DEFECT, GIRTH_WELD, SPIRAL_WELD, PLAIN)
HEIGHT, WIDTH = 140, 320
TILE_SAMPLES, STEP_SAMPLES = 160, 128


def tiles(samples: int) -> list[slice]:
    starts = [*range(0, samples - TILE_SAMPLES, STEP_SAMPLES), max(samples - TILE_SAMPLES, 0)]
    return [slice(start, min(start + TILE_SAMPLES, samples)) for start in starts]


def pseudo_colour(signal: Pixels) -> Pixels:
    """3×140×320, always in the same colours, whatever the source's were."""
    kind = cv2.INTER_AREA if len(signal) > HEIGHT else cv2.INTER_LINEAR
    levels = cv2.resize(compressed(signal), (WIDTH, HEIGHT), interpolation=kind)
    return cv2.applyColorMap(levels, cv2.COLORMAP_JET).transpose(2, 0, 1)[::-1]


class Tiles:
    """The paper locates nothing. Here a feature is put at the strongest signal of the tiles that show it."""

    def __init__(self, runner: Runner, threshold: float | None) -> None:
        self._classifier = Classifier(runner, batch=8)
        self._threshold = threshold or runner.info.thresholds[0]

    def __call__(self, leak: Leakage) -> list[Feature]:
        sensors, parts = len(leak.signal), tiles(leak.signal.shape[1])
        scores = self._classifier.scores(np.stack([pseudo_colour(leak.signal[:, part]) for part in parts]))
        answers = np.where(scores[:, 0] >= self._threshold, 0, 1 + scores[:, 1:].argmax(1))
        found: dict[tuple[str, int], Feature] = {}
        for part, answer, score in zip(parts, answers.tolist(), scores.tolist(), strict=True):
            if (label := LABELS[answer]) not in (DEFECT, GIRTH_WELD):
                continue
            strength = abs(cv2.blur(leak.signal[:, part], (3, 3)))
            if label == DEFECT:
                y, x = divmod(int(strength.argmax()), strength.shape[1])
                corners = part.start + x - 3, y - 2, part.start + x + 4, y + 3
            else:
                x = int(np.median(strength, 0).argmax())
                corners = part.start + x - 3, 0, part.start + x + 4, sensors
            found.setdefault((label, corners[0]), Feature(label, score[answer], corners))
        return [*found.values()] + [
            Feature(SPIRAL_WELD, float(scores[a:b, 2].max()), (parts[a].start, 0, parts[b - 1].stop, sensors))
            for a, b in spans(answers == LABELS.index(SPIRAL_WELD))
        ]
