"""Scores whole boards, by the parts found and rightly named, and crops, by the names alone."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.frame import Pixels
from inspectd.pipeline import PipelineSettings
from inspectd.pipelines import plots
from inspectd.pipelines.components.boxes import corners, overlaps
from inspectd.pipelines.components.colour import colours
from inspectd.pipelines.components.labels import FIVE, NOT_PARTS, UNNAMED
from inspectd.pipelines.components.parts import PartFinder, PartSettings, cut_out
from inspectd.pipelines.curves import Curve
from inspectd.pipelines.evaluation import FAINTEST, Evaluator, Figures, Report, share
from inspectd.pipelines.inference.classifier import agreement, confusion
from inspectd.pipelines.inference.detector import Detection

SAME_PART = 0.5
"""The intersection over union from which a finding is on a true part."""


@dataclass
class Tally:
    """By label: the score with which each true part was found and named, and those of false findings."""

    found: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    false: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, truths: Sequence[Truth], findings: Sequence[Detection]) -> None:
        """One board, with its strongest finding first. A second finding on a part is false."""
        labels = np.array([truth.label for truth in truths], str)
        boxes = np.array([finding.corners for finding in findings]).reshape(-1, 4)
        is_unnamed = np.isin(labels, list(UNNAMED))
        scores = np.full(len(truths), -math.inf)
        for finding, fits in zip(findings, overlaps(boxes, corners(t.box for t in truths)), strict=True):
            free = fits * (labels == finding.label) * (scores < 0)
            if free.max(initial=0) >= SAME_PART:
                scores[free.argmax()] = finding.score
            elif fits[is_unnamed].max(initial=0) < SAME_PART:
                self.false[finding.label].append(finding.score)
        for truth, score in zip(truths, scores.tolist(), strict=True):
            if truth.label not in NOT_PARTS | UNNAMED:
                self.found[truth.label].append(score)

    def scores(self, labels: Collection[str] | None = None) -> tuple[Pixels, Pixels]:
        found, false = (
            np.array(
                [score for label, own in scores.items() if labels is None or label in labels for score in own]
            )
            for scores in (self.found, self.false)
        )
        return found, false

    def figures(self, threshold: float, labels: Collection[str] | None = None) -> Figures:
        """The mean average precision is over the labels that have a true part."""
        found, false = self.scores(labels)
        right, wrong = int((found >= threshold).sum()), int((false >= threshold).sum())
        averages = [
            ap for label, ap in self.average_precisions().items() if labels is None or label in labels
        ]
        return {
            "parts": len(found),
            "recall": share(right, len(found)),
            "precision": share(right, right + wrong),
            "map50": share(sum(averages), len(averages)),
        }

    def average_precisions(self) -> dict[str, float]:
        return {label: self.curve([label]).average_precision for label in sorted(self.found)}

    def curve(self, labels: Collection[str] | None = None) -> Curve:
        found, false = self.scores(labels)
        return Curve.of(found.tolist(), false.tolist())

    def best_threshold(self) -> float:
        """Where the F1 score is best. Smoothing keeps it from resting on one finding."""
        found, false = self.scores()
        thresholds = np.arange(10, 91) / 100
        right, wrong = ((scores[:, None] >= thresholds).sum(0) for scores in (found, false))
        f1 = 2 * right / np.maximum(right + wrong + len(found), 1)
        return float(thresholds[np.convolve(np.pad(f1, 7, "edge"), np.hanning(15), "valid").argmax()])


class Scorecard:
    """Crops are those of the paper's five classes if the model has them, or else of all its labels."""

    def __init__(self, finder: PartFinder) -> None:
        self._finder, self._frames, self.tally = finder, 0, Tally()
        self._classes = FIVE if set(FIVE) <= set(finder.labels) else finder.labels
        self._crops, self._in_place = np.zeros((2, len(self._classes), len(self._classes)), np.int64)
        self._right_of_all = 0

    def add(self, rgb: Pixels, truths: Sequence[Truth]) -> None:
        finder = self._finder
        self._frames += 1
        self.tally.add(truths, finder.find(rgb, min(FAINTEST, finder.threshold)))
        asked = [truth for truth in truths if truth.label in self._classes]
        boxes = corners(truth.box for truth in asked)
        indices = np.array([self._classes.index(truth.label) for truth in asked], np.intp)
        columns = np.array([finder.labels.index(label) for label in self._classes])
        alone, in_place = finder.chances(cut_out(rgb, boxes)), finder.chances_at(rgb, boxes)
        self._crops += confusion(indices, alone[:, columns].argmax(1), len(columns))
        self._in_place += confusion(indices, in_place[:, columns].argmax(1), len(columns))
        self._right_of_all += int((alone.argmax(1) == columns[indices]).sum())

    def report(self, threshold: float | None = None) -> Report:
        threshold = threshold or self._finder.threshold
        crops, in_place = (agreement(counts, self._classes) for counts in (self._crops, self._in_place))
        five = self.tally.figures(threshold, FIVE) if self._classes == FIVE else {}
        figures: Figures = {
            "frames": self._frames,
            "threshold": threshold,
            **self.tally.figures(threshold),
            **{f"five_class_{name}": figure for name, figure in five.items()},
            **{f"ap50_{label}": ap for label, ap in self.tally.average_precisions().items()},
            "crops": crops.pop("examples"),
            **crops,
            "accuracy_among_all_labels": share(self._right_of_all, int(self._crops.sum())),
            "accuracy_in_place": in_place["accuracy"],
            "kappa_in_place": in_place["kappa"],
        }
        return Report(
            figures=figures,
            curve=self.tally.curve() if self.tally.found else None,
            plots={"confusion": plots.confusion_matrix(self._crops, self._classes)},
        )


class PartEvaluator(Evaluator):
    def report(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Report:
        assert isinstance(settings, PartSettings)
        card = Scorecard(finder := settings.part_finder())
        for sample in samples:
            card.add(colours(sample.frame()), sample.truths)
        report = card.report()
        return replace(report, figures={"model": finder.model, **report.figures})


EVALUATOR = PartEvaluator()
