"""Trains the default method: first the proposer, and then the namer on what that proposes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from inspectd.frame import Pixels
from inspectd.pipelines.components.naming import HEIGHT, PLANES, WIDTH
from inspectd.pipelines.components.proposals import Proposer
from inspectd.pipelines.components.pyramid import GREY
from inspectd.pipelines.components.training.boards import Board
from inspectd.pipelines.components.training.namer import Windows, naming_loss
from inspectd.pipelines.components.training.networks import (
    DEVIATION,
    NamerNetwork,
    ProposerNetwork,
    relabelled,
    with_backbone,
)
from inspectd.pipelines.components.training.proposer import STRIDE, Views, proposal_loss
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit
from inspectd.pipelines.training.weights import restore

SIDES = (64, 128, 256, 512, 1024, 1536)
PROPOSER = ModelInfo(
    pipeline="components",
    labels=("part",),
    thresholds=(0.4,),
    channels=3,
    mean=GREY,
    deviation=DEVIATION,
    heights=SIDES,
    widths=SIDES,
    stride=STRIDE,
    multiple=16,
    margin=64,
)
DECOY_SCORE = 0.25
"""Lower than in service, because the proposer makes fewer mistakes on the boards that it learnt from."""
WINDOWS_A_VIEW = 4
"""The proposer's batch is smaller than the namer's by this, so that their steps take about as long."""

Origin = Path | Runner
"""ImageNet weights, or a model to go on from."""


def train_proposer(boards: Sequence[Board], origin: Origin, settings: TrainingSettings) -> bytes:
    """Its ONNX file."""
    views = Views(boards, max(settings.batch // WINDOWS_A_VIEW, 2))
    example = views(np.random.default_rng(settings.seed))[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proposer.onnx")

        def build() -> nn.Module:
            if isinstance(origin, Path):
                return with_backbone(ProposerNetwork(), origin)
            path.write_bytes(origin.first_stage())
            return restore(ProposerNetwork(), path, example)

        export(fit(build, views, proposal_loss, settings), PROPOSER, example, path)
        return path.read_bytes()


class TrainedNamer:
    def __init__(
        self,
        boards: Sequence[Board],
        labels: Sequence[str],
        proposer: bytes,
        origin: Origin,
        settings: TrainingSettings,
    ) -> None:
        self._labels, self._proposer = tuple(labels), proposer
        runner = Runner(Path("proposer"), "cpu", settings.threads or torch.get_num_threads(), proposer)
        windows = Windows(boards, Proposer(runner, threshold=DECOY_SCORE), len(labels), settings.batch)
        self._example: Pixels = windows(np.random.default_rng(settings.seed))[0]
        self._network = fit(lambda: self._build(origin), windows, naming_loss, settings)

    def write(self, threshold: float, out: Path) -> None:
        """One file that holds both networks."""
        info = ModelInfo(
            pipeline="components",
            labels=self._labels,
            thresholds=(threshold,) * len(self._labels),
            harmless=self._labels,
            planes=PLANES,
            channels=4,
            mean=GREY,
            deviation=DEVIATION,
            heights=(HEIGHT,),
            widths=(WIDTH,),
        )
        export(self._network, info, self._example, out, self._proposer)

    def _build(self, origin: Origin) -> nn.Module:
        if isinstance(origin, Path):
            return with_backbone(NamerNetwork(len(self._labels)), origin)
        network = NamerNetwork(len(origin.info.labels))
        restore(network, origin.path, self._example)
        network.logits = relabelled(network.logits, [*origin.info.labels, None], [*self._labels, None])
        return network
