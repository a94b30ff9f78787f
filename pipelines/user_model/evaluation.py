"""Scores a user's model. One output of each frame is read at every threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.pipeline import Inspection, PipelineSettings
from inspectd.pipelines import plots
from inspectd.pipelines.curves import Curve
from inspectd.pipelines.evaluation import FAINTEST, Evaluator, Outcome, Report
from inspectd.pipelines.inference.classifier import agreement, confusion
from inspectd.pipelines.user_model import OnnxSettings
from inspectd.pipelines.user_model.inspection import UserModel

RUNGS = 25
"""A map's regions merge as the threshold falls, so its curve is measured at this many thresholds."""
SMALLEST = 1e-30
BELOW_PEAK = 0.998
"""A peak's score is rounded, and may be above the peak itself."""


@dataclass(frozen=True, kw_only=True)
class UserModelEvaluator(Evaluator):
    def report(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Report:
        assert isinstance(settings, OnnxSettings)
        model = settings.load()
        plain = Evaluator(harmless=frozenset(label.lower() for label in settings.harmless))
        if model.settings.task == "anomaly":
            samples, ladder = _ladder_of_peaks(model, samples)
        elif model.settings.task == "segmentation":
            ladder = np.linspace(0.98, 0.02, RUNGS).round(2).tolist()
        else:  # A finding does not depend on the threshold, so a faint one gives them all.
            ladder = [min(FAINTEST, model.threshold)]
        thresholds = [model.threshold, *ladder]
        outcomes, *rungs = zip(*(_outcomes(model, plain, s, thresholds) for s in samples), strict=True)
        figures = {"model": model.model, **plain.figures(outcomes)}
        if model.settings.task in ("anomaly", "segmentation"):
            scored = [plain.figures(rung) for rung in rungs]
            points = [(t, f["recall"], f["precision"]) for t, f in zip(ladder, scored, strict=True)]
            known = [point for point in points if None not in point]
            return Report(figures=figures, curve=Curve(*np.array(known, float).T) if known else None)
        curve = plain.curve(rungs[0])
        if model.settings.task != "classifier":
            return Report(figures=figures, curve=curve)

        sound = settings.harmless[0].lower() if len(settings.harmless) == 1 else "nothing"
        pairs = [
            (o.truths[0].label if o.truths else sound, o.findings[0].label.lower() if o.findings else sound)
            for o in outcomes
            if o.judged
        ]
        labels = sorted({label for pair in pairs for label in pair})
        truths, answers = np.searchsorted(labels, pairs).reshape(-1, 2).T
        counts = confusion(truths, answers, len(labels))
        drawn = {"confusion": plots.confusion_matrix(counts, labels)} if pairs else {}
        return Report(figures=figures | agreement(counts, labels), curve=curve, plots=drawn)


def _ladder_of_peaks(model: UserModel, samples: Iterable[Sample]) -> tuple[list[Sample], list[float]]:
    """The samples again, and falling thresholds on the maps' own scale, which the user may not know yet."""
    ranks = [(sample, _outcomes(model, Evaluator(), sample, [SMALLEST])[0].rank) for sample in samples]
    peaks = [rank for _, rank in ranks if rank] or [model.threshold]
    shares = np.linspace(0, 1, RUNGS)
    rungs = np.r_[np.quantile(peaks, shares, method="lower"), max(peaks) * shares[1:]] * BELOW_PEAK
    return [sample for sample, _ in ranks], sorted({float(f"{rung:.4g}") for rung in rungs}, reverse=True)


def _outcomes(
    model: UserModel, plain: Evaluator, sample: Sample, thresholds: Sequence[float]
) -> list[Outcome]:
    frame, truths = sample.frame(), sample.truths
    if model.settings.task == "classifier" and truths:  # It does not say where, so a frame is one object.
        label = min((truth.label for truth in truths), key=plain.harmless.__contains__)
        if len(failing := model.reader.failing) == 1 and label not in plain.harmless:
            label = model.settings.labels[failing[0]].lower()  # Its one word for every kind of defect.
        truths = [Truth(label, (0, 0, frame.pixels.shape[1], frame.pixels.shape[0]))]
    output = model.output(frame)
    inspections = [
        output if isinstance(output, Inspection) else model.reader.read(output, frame.pixels, threshold)
        for threshold in thresholds
    ]
    rank = max((f.score for inspection in inspections for f in inspection.findings if f.fails), default=0)
    return [
        Outcome(truths=truths, findings=i.findings, rank=rank, judged=i.coverage > 0) for i in inspections
    ]


EVALUATOR = UserModelEvaluator()
