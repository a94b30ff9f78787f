"""Trains the rail detector, and chooses its threshold on frames that it has not seen."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from torch import nn

from inspectd.dataset import DatasetError, Sample
from inspectd.errors import SettingsError
from inspectd.pipelines.evaluation import FAINTEST, Figures, Outcome
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail import Method
from inspectd.pipelines.rail.labels import EVALUATOR, LABELS
from inspectd.pipelines.rail.strip import planes
from inspectd.pipelines.rail.training.examples import Batches, Example, prepare
from inspectd.pipelines.rail.training.orbitcnn import Design
from inspectd.pipelines.training.detector import DenseDetector, detection_loss
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit, hold_back

STAGES = ((16, 1), (16, 2), (32, 2), (48, 3))
HARMLESS_THRESHOLD = 0.45
INFO = ModelInfo(
    pipeline="rail",
    labels=LABELS,
    thresholds=(FAINTEST, HARMLESS_THRESHOLD, HARMLESS_THRESHOLD),
    harmless=LABELS[1:],
    channels=2,
    deviation=40,
    heights=(192, 256, 384, 512, 768, 1024),
    widths=(96,),
    stride=8,
    multiple=2 ** len(STAGES),
    margin=80,
)


class RailTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of the rail detector. The first data set chooses the threshold."""

    weights: tuple[Annotated[float, Meta(gt=0)], ...] | None = None
    """How much to learn from each data set, in their order. By default, the same from each."""
    refit: Annotated[float, Meta(ge=0, le=1)] = 0.3
    """Further steps, as a share of `steps`, that take in the validation part once the threshold is chosen."""
    head_only: bool = False
    """As for the pipeline."""
    method: Method = "detector"
    """As for the pipeline."""
    orbitcnn: Design = Design()
    """The network and loss of that method, which does not `refit`."""

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        weights = self.weights or [1] * len(datasets)
        if len(weights) != len(datasets):
            raise SettingsError(f"weights: expected {len(datasets)}, one for each data set")
        first, held = hold_back(datasets[0], self)
        if not (first and held):
            raise DatasetError("the first data set needs two groups or more: one chooses the threshold")
        validation, *sets = map(self._prepare, [held, first, *datasets[1:]])
        if not any(label == 0 for example in validation for label, _ in example.marks):
            raise DatasetError(
                "the validation part has no defect to choose a threshold on; in images.csv, "
                "give some frames that have one the split `validation`"
            )

        if self.method == "orbitcnn":
            left_out = sum(map(len, datasets)) - sum(map(len, [validation, *sets]))
            figures = self.orbitcnn.train(sets, weights, validation, self, out)
            return {"left_out_for_no_rail": left_out, **figures}

        batches = Batches(sets, weights, self.batch, INFO)
        network = fit(lambda: DenseDetector(INFO, STAGES), batches, detection_loss, self)
        outcomes = _outcomes(network, validation)
        threshold = EVALUATOR.best_threshold(outcomes)

        if steps := round(self.steps * self.refit):
            sets[0] += validation
            gently = msgspec.structs.replace(self, steps=steps, learning_rate=self.learning_rate / 3)
            fit(lambda: network, Batches(sets, weights, self.batch, INFO), detection_loss, gently)
        info = msgspec.structs.replace(INFO, thresholds=(threshold, *INFO.thresholds[1:]))
        export(network, info, planes(validation[0].strip.pixels)[None], out)

        used = sum(map(len, sets)) + (0 if steps else len(validation))
        return {
            "threshold": threshold,
            "left_out_for_no_rail": sum(map(len, datasets)) - used,
            **EVALUATOR.figures([outcome.above(threshold) for outcome in outcomes]),
        }

    def _prepare(self, samples: Sequence[Sample]) -> list[Example]:
        if self.method == "orbitcnn":
            examples = [e for sample in samples if (e := self.orbitcnn.prepare(sample, self.head_only))]
        else:
            examples = [e for sample in samples if (e := prepare(sample, INFO.widths[0], self.head_only))]
        if not examples:
            raise DatasetError(f"no rail was found in {samples[0].path}, nor in the frames that go with it")
        return examples


def _outcomes(network: nn.Module, examples: Sequence[Example]) -> list[Outcome]:
    with tempfile.TemporaryDirectory() as folder:
        export(network, INFO, planes(examples[0].strip.pixels)[None], draft := Path(folder, "draft.onnx"))
        detector = Detector(Runner(draft, "cpu"))
    outcomes = []
    for example in examples:
        strip = example.strip
        findings = [d.finding(strip.box(d.corners)) for d in detector.detect(planes(strip.pixels)) if d.fails]
        rank = max((finding.score for finding in findings), default=0)
        outcomes.append(Outcome(truths=example.sample.truths, findings=findings, rank=rank))
    return outcomes
