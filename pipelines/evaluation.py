"""Scores a pipeline's findings against a labelled set, by box and by frame. It needs no torch."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.events import Box, Finding
from inspectd.pipeline import PipelineSettings
from inspectd.pipelines.curves import Curve
from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.plots import Plot

Figures = dict[str, int | float | str | None]
"""A share whose whole is empty is None."""

FAINTEST = 0.01
"""The threshold at which frames are ranked for the AUC, and findings for the precision-recall curve."""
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """How one model did on one part of a data set."""

    figures: Figures
    curve: Curve | None = None
    """It is plotted, and a threshold for a wanted recall is read from it."""
    plots: Mapping[str, Plot] = field(default_factory=dict)
    """Further pictures, each by the stem of its file's name."""


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """An entry point in `inspectd.evaluators` names an instance. A label that is not listed is a defect."""

    harmless: frozenset[str] = frozenset()
    doubtful: frozenset[str] = frozenset()
    """Labels that count neither way: finding one is not false, and passing one is no miss."""
    faintest: float = FAINTEST

    def evaluate(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Figures:
        """A subclass that has figures and no curve overrides this, and any other overrides `report`."""
        return self.report(settings, samples).figures

    def report(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Report:
        """The figures, with their curve and plots. `samples` can be iterated only once."""
        pipeline = eager = settings.load()
        if isinstance(settings, ModelSettings):
            faintest = min(self.faintest, settings.threshold or 1)
            eager = msgspec.structs.replace(settings, threshold=faintest).load()
        outcomes, fainter = [], []
        for sample in samples:
            frame = sample.frame(settings.takes_shots)
            inspection = pipeline.inspect(frame)
            fainter.append(() if eager is pipeline else eager.inspect(frame).findings)
            outcome = Outcome(
                truths=sample.truths,
                findings=inspection.findings,
                rank=max((f.score for f in (*inspection.findings, *fainter[-1]) if f.fails), default=0),
                judged=inspection.verdict(settings.min_coverage) != "not_inspectable",
            )
            outcomes.append(outcome)
        # A faint finding may swallow a strong one, so the eager run only adds those below the threshold.
        weakest = min((f.score for o in outcomes for f in o.findings if f.fails), default=math.inf)
        ranked = [
            replace(outcome, findings=[*outcome.findings, *(f for f in faint if f.score < weakest)])
            for outcome, faint in zip(outcomes, fainter, strict=True)
        ]
        return Report(figures={"model": pipeline.model, **self.figures(outcomes)}, curve=self.curve(ranked))

    def best_threshold(self, outcomes: Sequence[Outcome], beta: float = 1) -> float:
        """Where the F-beta score by defect is best. Smoothing keeps it from resting on one finding."""
        thresholds = np.arange(10, 91) / 100
        scores = []
        for threshold in thresholds:
            figures = self.figures([outcome.above(threshold) for outcome in outcomes])
            recall, precision = float(figures["recall"] or 0), float(figures["precision"] or 0)
            scores.append((1 + beta**2) * precision * recall / (beta**2 * precision + recall + 1e-9))
        return float(thresholds[np.convolve(np.pad(scores, 7, "edge"), np.hanning(15), "valid").argmax()])

    def figures(self, outcomes: Sequence[Outcome]) -> Figures:
        defective: list[float] = []
        harmless: list[float] = []
        caught = failed = alarms = defects = found = true = false = 0
        for outcome in outcomes:
            boxes, doubts = self._boxes(outcome.truths)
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

    def curve(self, outcomes: Sequence[Outcome]) -> Curve | None:
        """The recall and precision of `figures` at every threshold. None where there is no defect."""
        found: list[float] = []
        true: list[float] = []
        false: list[float] = []
        for outcome in outcomes:
            boxes, doubts = self._boxes(outcome.truths)
            best, on_defects = [-math.inf] * len(boxes), []
            for finding in (finding for finding in outcome.findings if finding.fails):
                if hits := [n for n, box in enumerate(boxes) if lies_on(finding.box, box)]:
                    on_defects.append(finding.score)
                elif not any(lies_on(finding.box, box) for box in doubts):
                    false.append(finding.score)
                for n in hits:
                    best[n] = max(best[n], finding.score)
            found += best
            true += map(min, sorted(best, reverse=True), sorted(on_defects, reverse=True))
        return Curve.of(found, false, true) if found else None

    def _boxes(self, truths: Sequence[Truth]) -> tuple[list[Box], list[Box]]:
        """Those of defects, and those that count neither way."""
        defects = [truth.box for truth in truths if truth.label not in self.harmless | self.doubtful]
        return defects, [truth.box for truth in truths if truth.label in self.doubtful]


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
