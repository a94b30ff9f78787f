"""Trains either method for flux leakage, on boxes or on windows that are labelled as a whole."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import torch
from msgspec import Meta
from torch import nn

from inspectd.dataset import DatasetError, Sample
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.mfl import SHIPPED, Method, MflSettings
from inspectd.pipelines.mfl.leakage import Leakage, Unreadable, leakage
from inspectd.pipelines.mfl.scoring import EVALUATOR
from inspectd.pipelines.mfl.training import entropy_cnn, kernels
from inspectd.pipelines.mfl.training.examples import Batches, prepare
from inspectd.pipelines.mfl.training.network import INFO, STAGES, loss
from inspectd.pipelines.training.detector import DenseDetector
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit, hold_back
from inspectd.pipelines.training.weights import fold_norms, restore

Parts = Sequence[tuple[list[Sample], list[Sample]]]


class MflTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of a method for flux leakage. The first data set's validation part gives the figures."""

    steps: Annotated[int, Meta(ge=1)] | None = None  # type: ignore[assignment]
    """How many batches to learn from. By default 500 to go on from a model, and 1,500 from random weights."""
    learning_rate: Annotated[float, Meta(gt=0, le=1)] | None = None  # type: ignore[assignment]
    """The peak of the one-cycle schedule. By default 0.0007 and 0.002 for the same."""
    validation: Annotated[float, Meta(gt=0, le=0.5)] = 0.1
    """The share of each data set that is held back to score the model, unless it marks its own."""
    rehearse: Annotated[int, Meta(ge=0, le=100_000)] = 600
    """Simulated windows that are added as the last data set. They keep what yours lack, such as welds."""
    method: Method = "detector"
    """As for the pipeline."""
    afresh: bool = False
    """Start the detector from random weights, and not from the shipped model."""
    defect_score: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    """The threshold that the detector's file is given."""
    first_layer: entropy_cnn.Start = "constrained"
    """The kernels that `entropy-cnn` starts from. It always takes batches of 40, as published."""

    def shipped(self) -> Path:
        return SHIPPED[self.method]

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        if self.threads:
            torch.set_num_threads(self.threads)
        parts = [hold_back(samples, self) for samples in datasets]
        if not all(parts[0]):
            raise DatasetError("the first data set needs two groups or more: one scores the model")
        start = self.start or (self.shipped() if self.method == "detector" and not self.afresh else None)
        steps, rate = (500, 0.0007) if start else (1500, 0.002)
        settled = msgspec.structs.replace(
            self, start=start, steps=self.steps or steps, learning_rate=self.learning_rate or rate
        )
        return (settled._detector if self.method == "detector" else settled._entropy_cnn)(parts, out)

    def _detector(self, parts: Parts, out: Path) -> Figures:
        sets = [[prepare(*record) for record in _readable(training)] for training, _ in parts]
        batches = Batches(sets, self.batch, INFO)
        probe = batches(np.random.default_rng(self.seed))[0]

        def build() -> nn.Module:
            network = DenseDetector(INFO, STAGES)
            return fold_norms(restore(network, self.start, probe)) if self.start else network

        info = msgspec.structs.replace(INFO, thresholds=(self.defect_score, *INFO.thresholds[1:]))
        export(fit(build, batches, loss, self), info, probe, out)
        left_out = sum(len(training) for training, _ in parts) - sum(map(len, sets))
        figures = EVALUATOR.evaluate(MflSettings(model=out, device="cpu"), parts[0][1])
        return {"threshold": self.defect_score, "left_out_as_not_inspectable": left_out, **figures}

    def _entropy_cnn(self, parts: Parts, out: Path) -> Figures:
        training = entropy_cnn.labelled_tiles([record for part in parts for record in _readable(part[0])])
        validation = entropy_cnn.labelled_tiles(list(_readable(parts[0][1])))
        first, figures = kernels.random_kernels(), Figures()
        if not self.start:
            first, figures = entropy_cnn.first_layer(training.images, self.first_layer, self.seed)
        return figures | entropy_cnn.train(training, validation, first, self, out)


def _readable(samples: Sequence[Sample]) -> Iterator[tuple[Sample, Leakage]]:
    reasons = []
    for sample in samples:
        try:
            yield sample, leakage(sample.frame())
        except Unreadable as error:
            reasons.append(error)
    if len(reasons) == len(samples):
        raise DatasetError(
            f"{samples[0].path} is no record of flux leakage ({reasons[0]}), nor are the others"
        )
