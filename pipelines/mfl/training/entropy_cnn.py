"""Trains the published classifier, whose first layer starts from the constrained kernels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from inspectd.dataset import DatasetError, Sample
from inspectd.frame import Pixels
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.mfl.labels import DEFECT, GIRTH_WELD, PLAIN, SPIRAL_WELD, WELDS
from inspectd.pipelines.mfl.leakage import Leakage
from inspectd.pipelines.mfl.tiles import HEIGHT, LABELS, WIDTH, pseudo_colour, tiles
from inspectd.pipelines.mfl.training import kernels
from inspectd.pipelines.mfl.training.examples import places
from inspectd.pipelines.training.classifier import Examples, train_classifier
from inspectd.pipelines.training.detector import convolution
from inspectd.pipelines.training.loop import TrainingSettings

INFO = ModelInfo(
    pipeline="mfl",
    labels=LABELS,
    thresholds=(0.5,) * len(LABELS),
    harmless=(*WELDS, PLAIN),
    channels=3,
    heights=(HEIGHT,),
    widths=(WIDTH,),
)
BATCH = 40

Start = Literal["constrained", "autoencoder", "random"]


class EntropyCnn(nn.Module):
    """The paper describes only the first layer."""

    def __init__(self, first: kernels.Kernels) -> None:
        super().__init__()
        layer = nn.Conv2d(3, kernels.KERNELS, kernels.SIDE, kernels.STRIDE, kernels.SIDE // 2)
        layer.load_state_dict({"weight": first.weights.view(layer.weight.shape), "bias": first.biases})
        later = convolution(kernels.KERNELS, 32, 2), convolution(32, 48, 2), convolution(48, 48)
        self.features = nn.Sequential(layer, nn.MaxPool2d(2), nn.ReLU(inplace=True), *later)
        self.classes = nn.Linear(2 * 48, len(LABELS))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.features(images)
        logits: Tensor = self.classes(torch.cat([maps.amax((2, 3)), maps.mean((2, 3))], 1))
        return logits


def labelled_tiles(records: Sequence[tuple[Sample, Leakage]]) -> Examples:
    """A tile that shows several things takes the first of their labels, so a defect outranks a weld."""
    images, labels = [], []
    for sample, leak in records:
        truths = places(sample.truths, leak)
        for part in tiles(leak.signal.shape[1]):
            shown = {label for label, box in truths if box[0] < part.stop and box[2] > part.start}
            if shown <= set(LABELS):
                images.append(pseudo_colour(leak.signal[:, part]))
                label = next((name for name in (DEFECT, GIRTH_WELD, SPIRAL_WELD) if name in shown), PLAIN)
                labels.append(LABELS.index(label))
    if not images:
        raise DatasetError("no stretch of pipe is free of fittings, so there is nothing to learn from")
    return Examples(np.stack(images), np.array(labels))


def first_layer(images: Pixels, start: Start, seed: int) -> tuple[kernels.Kernels, Figures]:
    """The kernels, and how they meet the paper's two rules."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    patches = kernels.random_patches(normalised(images[rng.integers(len(images), size=kernels.PATCHES)]), rng)
    constrained = start == "constrained"
    first = (
        kernels.random_kernels()
        if start == "random"
        else kernels.pretrained(patches, constrained=constrained)
    )
    return first, {
        "entropy_spread": round(first.spread(patches), 4),
        "redundant_pairs": len(first.redundant_pairs()),
    }


def normalised(images: Pixels) -> Pixels:
    return (images.astype(np.float32) - INFO.mean) / INFO.deviation


def train(
    training: Examples, validation: Examples, first: kernels.Kernels, settings: TrainingSettings, out: Path
) -> Figures:
    settings = msgspec.structs.replace(settings, batch=BATCH)
    return train_classifier(
        lambda: EntropyCnn(first), INFO, training, validation, settings, out, augment=_varied
    )


def _varied(images: Pixels, rng: np.random.Generator) -> Pixels:
    """Turned in the pipe, mirrored, and with the other sign, which swaps this colour map's red and blue."""
    images = np.roll(images, rng.integers(HEIGHT), 2)
    return np.flip(images, tuple(np.flatnonzero(rng.random(3) < 0.5) + 1))
