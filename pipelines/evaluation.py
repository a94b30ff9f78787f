"""Scores a pipeline's findings against a labelled set, by box and by frame. It needs no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.events import Box, Finding
from inspectd.pipeline import PipelineSettings
from inspectd.pipelines.inference.model import ModelSettings

Figures = dict[str, int | float | str | None]
"""A share whose whole is empty is None."""

FAINTEST = 0.01
"""The threshold at which frames are ranked for the AUC."""
MIN_OVERLAP = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What was there in one frame, and what was reported."""

    truths: Sequence[Truth]
    findings: Sequence[Finding]
    rank: float
    """The highest score of any defect, however far below the threshold."""
    judged: bool = True

    def above(self, threshold: float) -> "Outcome":
        return replace(self, findings=[finding for finding in self.findings if finding.score >= threshold])


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """An entry point in `inspectd.evaluators` names an instance. A label that is not listed is a defect."""

    harmless: frozenset[str] = frozenset()
    doubtful: frozenset[str] = frozenset()
    """Labels that count neither way: finding one is not false, and passing one is no miss."""

    def evaluate(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Figures:
        pipeline = eager = settings.load()
        if isinstance(settings, ModelSettings):
            eager = msgspec.structs.replace(settings, threshold=FAINTEST).load()
        outcomes = []
        for sample in samples:
            frame = sample.frame(settings.takes_shots)
            inspection = pipeline.inspect(frame)
            outcome = Outcome(
                truths=sample.truths,
                findings=inspection.findings,
                rank=max((f.score for f in eager.inspect(frame).findings if f.fails), default=0),
                judged=inspection.verdict(settings.min_coverage) != "not_inspectable",
            )
            outcomes.append(outcome)
        return {"model": pipeline.model, **self.figures(outcomes)}

    def best_threshold(self, outcomes: Sequence[Outcome]) -> float:
        """Where the F1 score by defect is best. Smoothing keeps it from resting on one finding."""
        thresholds = np.arange(10, 91) / 100
        scores = []
        for threshold in thresholds:
            figures = self.figures([outcome.above(threshold) for outcome in outcomes])
            recall, precision = float(figures["recall"] or 0), float(figures["precision"] or 0)
            scores.append(2 * precision * recall / (precision + recall + 1e-9))
        return float(thresholds[np.convolve(np.pad(scores, 7, "edge"), np.hanning(15), "valid").argmax()])

    def figures(self, outcomes: Sequence[Outcome]) -> Figures:
        defective: list[float] = []
        harmless: list[float] = []
        caught = failed = alarms = defects = found = true = false = 0
        for outcome in outcomes:
            boxes = [t.box for t in outcome.truths if t.label not in self.harmless | self.doubtful]
            doubts = [t.box for t in outcome.truths if t.label in self.doubtful]
            failing = [finding.box for finding in outcome.findings if finding.fails]
            hits = sum(any(lies_on(finding, box) for finding in failing) for box in boxes)
            defects += len(boxes)
            found += hits
            true += min(hits, sum(any(lies_on(finding, box) for box in boxes) for finding in failing))
            false += sum(not any(lies_on(finding, box) for box in boxes + doubts) for finding in failing)
            if boxes:
                defective.append(outcome.rank)
                caught += hits > 0
                failed += bool(failing)
            elif not doubts:
                harmless.append(outcome.rank)
                alarms += bool(failing)
        return {
            "frames": len(outcomes),
            "not_inspectable": sum(not outcome.judged for outcome in outcomes),
            "auc": auc(defective, harmless),
            "defective_frames": len(defective),
            "defective_frames_failed": failed,
            "defective_frames_caught": caught,
            "caught_share": share(caught, len(defective)),
            "harmless_frames": len(harmless),
            "harmless_frames_failed": alarms,
            "failed_share": share(alarms, len(harmless)),
            "defects": defects,
            "defects_found": found,
            "recall": share(found, defects),
            "false_findings": false,
            "precision": share(true, true + false),
            "false_findings_per_frame": share(false, len(outcomes)),
        }


def lies_on(finding: Box, truth: Box) -> bool:
    """Its centre is in the true box, or their intersection over union is fair. A huge box does neither."""
    (x, y, width, height), (left, top, across, down) = finding, truth
    if left <= x + width / 2 <= left + across and top <= y + height / 2 <= top + down:
        return True
    shared = max(min(x + width, left + across) - max(x, left), 0)
    shared *= max(min(y + height, top + down) - max(y, top), 0)
    return shared >= MIN_OVERLAP * (width * height + across * down - shared)


def auc(defective: Sequence[float], harmless: Sequence[float]) -> float | None:
    """The chance that a defective frame outranks a harmless one. A tie counts half."""
    ranked = np.sort(harmless)
    wins = np.searchsorted(ranked, defective, "left") + np.searchsorted(ranked, defective, "right")
    return share(float(wins.sum()) / 2, len(defective) * len(harmless))


def share(part: float, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
