"""Trains the detector in folds, whose unseen frames choose the threshold, and then merges the folds."""

import copy
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from torch import nn

from inspectd.errors import SettingsError
from inspectd.pipelines.evaluation import FAINTEST, Outcome
from inspectd.pipelines.inference.detector import Detector, padded
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail.labels import LABELS
from inspectd.pipelines.rail.strip import planes, with_roughness
from inspectd.pipelines.rail.training.crops import Crops
from inspectd.pipelines.rail.training.examples import Example
from inspectd.pipelines.rail.training.weights import average
from inspectd.pipelines.training.detector import DenseDetector, detection_loss
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit
from inspectd.pipelines.training.weights import restore

STAGES = ((16, 1), (16, 2), (32, 2), (48, 3))
HARMLESS_THRESHOLD = 0.45
INFO = ModelInfo(
    pipeline="rail",
    labels=LABELS,
    thresholds=(FAINTEST, HARMLESS_THRESHOLD, HARMLESS_THRESHOLD),
    harmless=LABELS[1:],
    channels=3,
    deviation=40,
    heights=(192, 256, 384, 512, 768, 1024),
    widths=(96,),
    stride=8,
    multiple=2 ** len(STAGES),
    margin=80,
)
GENTLY = 0.5
"""The share of the learning rate for a network that has learnt already."""


@dataclass(frozen=True, slots=True)
class Course:
    """What the detector learns from. Groups are held back from the first set only."""

    sets: Sequence[Sequence[Example]]
    weights: Sequence[float]
    settings: TrainingSettings

    def restored(self, path: Path) -> nn.Module:
        batch = Crops(self.sets, self.weights, 64, INFO)(np.random.default_rng(self.settings.seed))[0]
        return restore(DenseDetector(INFO, STAGES), path, batch)

    def pretrained(self, steps: int, held: Collection[str]) -> nn.Module:
        """From random weights, on equal shares of the sets. It sees no group that a fold will hold back."""
        sets = [examples for examples in self._without(held) if examples]
        if not sets:
            raise SettingsError(
                "pretrain: every group is in a fold, so it needs a second data set, such as a simulated one"
            )
        crops = Crops(sets, [1] * len(sets), self.settings.batch, INFO)
        settings = replace(self.settings, steps=steps)
        return fit(lambda: DenseDetector(INFO, STAGES), crops, detection_loss, settings)

    def cross_validated(
        self, start: nn.Module, folds: Sequence[Collection[str]]
    ) -> tuple[nn.Module, list[Outcome]]:
        """The mean of the folds' networks, and what each found in the frames that it had not seen."""
        networks, outcomes = [], []
        for held in folds:
            networks.append(network := self.continued(start, max(self.settings.steps // len(folds), 1), held))
            outcomes += self._outcomes(network, [e for e in self.sets[0] if e.sample.group in held])
        return average(networks), outcomes

    def continued(self, start: nn.Module, steps: int, held: Collection[str] = ()) -> nn.Module:
        crops = Crops(self._without(held), self.weights, self.settings.batch, INFO)
        settings = replace(self.settings, steps=steps, learning_rate=self.settings.learning_rate * GENTLY)
        return fit(lambda: copy.deepcopy(start), crops, detection_loss, settings)

    def export(self, network: nn.Module, threshold: float, out: Path) -> None:
        info = replace(INFO, thresholds=(threshold, *INFO.thresholds[1:]))
        export(network, info, padded(with_roughness(planes(self.sets[0][0].strip.pixels)), info)[None], out)

    def _without(self, held: Collection[str]) -> list[Sequence[Example]]:
        return [[e for e in self.sets[0] if e.sample.group not in held], *self.sets[1:]]

    def _outcomes(self, network: nn.Module, examples: Sequence[Example]) -> list[Outcome]:
        with tempfile.TemporaryDirectory() as folder:
            self.export(network, FAINTEST, draft := Path(folder, "draft.onnx"))
            detector = Detector(Runner(draft, "cpu"))
        outcomes = []
        for example in examples:
            detections = detector.detect(with_roughness(planes(example.strip.pixels)))
            findings = [d.finding(example.strip.box(d.corners)) for d in detections if d.fails]
            rank = max((finding.score for finding in findings), default=0)
            outcomes.append(Outcome(truths=example.sample.truths, findings=findings, rank=rank))
        return outcomes
