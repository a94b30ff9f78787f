"""Trains the published network on crops."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import around, centres, sides
from inspectd.pipelines.components.mfie import SIDE, Planes, features
from inspectd.pipelines.components.naming import placements
from inspectd.pipelines.components.training.boards import Board, Lottery, coarsening, mapped, turn
from inspectd.pipelines.components.training.light import relit
from inspectd.pipelines.components.training.networks import relabelled
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit
from inspectd.pipelines.training.weights import restore

CHANNELS = (3, 16, 32, 48, 64, 128)
DROPOUT = 0.1
MEAN, DEVIATION = 96, 64
TO_SQUARE = np.array([[1 / SIDE, 0, -0.5], [0, 1 / SIDE, -0.5], [0, 0, 1]])


class MfieNetwork(nn.Module):
    """Five stages of convolution, pool and ReLU, then three fully connected layers.

    The batch norms are not the paper's. They shorten training, and the export folds them away.
    """

    def __init__(self, labels: int) -> None:
        super().__init__()
        stages = (
            nn.Sequential(
                nn.Conv2d(before, after, 3, padding=1, bias=False),
                nn.BatchNorm2d(after),
                nn.MaxPool2d(2),
                nn.ReLU(),
            )
            for before, after in itertools.pairwise(CHANNELS)
        )
        self.stages = nn.Sequential(*stages)
        self.connected = nn.Sequential(
            *(nn.Conv2d(CHANNELS[-1], 256, SIDE // 32), nn.ReLU(), nn.Dropout(DROPOUT)),
            *(nn.Conv2d(256, 128, 1), nn.ReLU(), nn.Dropout(DROPOUT)),
        )
        self.logits = nn.Conv2d(128, labels, 1)

    def forward(self, planes: Tensor) -> Tensor:
        logits: Tensor = self.logits(self.connected(self.stages((planes.float() - MEAN) * (1 / DEVIATION))))
        return logits.flatten(1)


def train_mfie(
    boards: Sequence[Board],
    labels: Sequence[str],
    planes: Planes,
    start: Runner | None,
    settings: TrainingSettings,
    out: Path,
) -> None:
    lottery = Lottery(
        [b._replace(boxes=b.boxes[b.labels >= 0], labels=b.labels[b.labels >= 0]) for b in boards]
    )

    def batches(rng: np.random.Generator) -> list[Pixels]:
        drawn = lottery.draw(rng, settings.batch)
        crops = [features(_crop(board, index, rng), planes).transpose(1, 2, 0) for board, index in drawn]
        return [
            np.stack(crops).transpose(0, 3, 1, 2),
            np.array([board.labels[index] for board, index in drawn]),
        ]

    example = batches(np.random.default_rng(settings.seed))[0]

    def build() -> nn.Module:
        network = MfieNetwork(len(start.info.labels if start else labels))
        if start:
            restore(network, start.path, example)
            network.logits = relabelled(network.logits, start.info.labels, labels)
        return network

    info = ModelInfo(
        pipeline="components",
        labels=tuple(labels),
        thresholds=(0.5,) * len(labels),
        harmless=tuple(labels),
        planes=planes,
        channels=3,
        mean=MEAN,
        deviation=DEVIATION,
        heights=(SIDE,),
        widths=(SIDE,),
    )
    export(
        fit(build, batches, partial(functional.cross_entropy, label_smoothing=0.03), settings),
        info,
        example,
        out,
    )


def _crop(board: Board, index: int, rng: np.random.Generator) -> Pixels:
    box = mapped(board.boxes[index, None], linear := turn(rng), np.zeros(2))
    shift, stretch = rng.normal(0, 0.05, (2, 2))
    box = around(centres(box) + sides(box) * shift, sides(box) * np.exp(1.5 * stretch))
    place = linear @ placements(box, np.ones((1, 2)))[0]
    return relit(board.photo.view(place @ TO_SQUARE, SIDE, SIDE, coarsening(box, rng)), rng)
