"""Trains any network that gives a logit for each label. `inference.classifier` runs the result."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from inspectd.dataset import DatasetError
from inspectd.frame import Pixels
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.inference.classifier import Classifier, agreement, confusion
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit
from inspectd.pipelines.training.weights import restore


class Examples(NamedTuple):
    images: Pixels
    """N×C×H×W, of the model's integer type."""
    labels: Pixels
    """For each image, the index of its label."""


def train_classifier(
    build: Callable[[], nn.Module],
    info: ModelInfo,
    training: Examples,
    validation: Examples,
    settings: TrainingSettings,
    out: Path,
    *,
    augment: Callable[[Pixels, np.random.Generator], Pixels] = lambda images, _: images,
    loss: Callable[[Tensor, Tensor], Tensor] = functional.cross_entropy,
) -> Figures:
    """Write the model, and return its figures on `validation`. Every label is drawn equally often.

    The network that `build` makes is given floats, already normalised as `info` says.
    """
    counts = np.bincount(training.labels, minlength=len(info.labels))
    if not counts.all():
        raise DatasetError(f"there is no example of `{info.labels[counts.argmin()]}` to learn from")
    chances = 1 / (counts[training.labels] * len(counts))

    def batches(rng: np.random.Generator) -> list[Pixels]:
        drawn = rng.choice(len(chances), settings.batch, p=chances)
        images = augment(training.images[drawn], rng)
        return [np.ascontiguousarray(images), training.labels[drawn].astype(np.int64)]

    def start() -> nn.Module:
        network = nn.Sequential(_Normalise(info), build())
        return restore(network, settings.start, training.images[:64]) if settings.start else network

    network = fit(start, batches, loss, settings)
    export(network, info, training.images[:8], out)
    answers = Classifier(Runner(out, "cpu")).scores(validation.images).argmax(1)
    return agreement(confusion(validation.labels, answers, len(counts)), info.labels)


class _Normalise(nn.Module):
    def __init__(self, info: ModelInfo) -> None:
        super().__init__()
        self.mean, self.gain = info.mean, 1 / info.deviation

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.float() - self.mean) * self.gain
