"""Trains Orbitcnn: its loss, the pieces of rail that it learns from, and its threshold."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional

from inspectd.dataset import DatasetError, Sample
from inspectd.frame import Pixels
from inspectd.pipelines.evaluation import Figures, auc
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail.labels import label_index
from inspectd.pipelines.rail.orbitcnn.classification import LABELS, NAME, piece_scores, spans, stretched
from inspectd.pipelines.rail.orbitcnn.front_end import checked_head
from inspectd.pipelines.rail.strip import planes, rectify
from inspectd.pipelines.rail.training.examples import Batches, Example, paste, relight, visible, warp
from inspectd.pipelines.rail.training.inception import Network
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit
from inspectd.pipelines.training.weights import restore
from inspectd.settings import Settings

MOMENTUM_GAIN = 10
"""RMSprop's momentum sums about this many steps, where Adam's averages them."""


class Design(Settings, frozen=True, kw_only=True):
    """The network and loss of `method = "orbitcnn"`."""

    width: Annotated[float, Meta(gt=0, le=1)] = 0.125
    """The share of Inception-v3's channels. The paper has 1."""
    across_px: Annotated[int, Meta(ge=32, le=1024)] = 64
    """The input's size across the rail. The paper has 720."""
    along_px: Annotated[int, Meta(ge=32, le=1024)] = 96
    """The input's size along the rail. The paper has 960."""
    omega: Annotated[float, Meta(gt=0, le=100)] = 3
    """How many times more recall counts in the loss than precision."""

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(
            pipeline=NAME,
            labels=LABELS,
            thresholds=(0.5, 0.5),
            harmless=LABELS[:1],
            channels=2,
            deviation=40,
            heights=(self.along_px,),
            widths=(self.across_px,),
        )

    def prepare(self, sample: Sample, head_only: bool) -> Example | None:
        """None if the paper's steps locate no rail."""
        if isinstance(head := checked_head(frame := sample.frame(), head_only), str):
            return None
        strip = rectify(frame, head, self.across_px)
        return Example(sample, strip, [(label_index(t.label), strip.corners(t.box)) for t in sample.truths])

    def train(
        self,
        sets: Sequence[Sequence[Example]],
        weights: Sequence[float],
        validation: Sequence[Example],
        settings: TrainingSettings,
        out: Path,
    ) -> Figures:
        info = self.info
        batches = Pieces(sets, weights, settings.batch, info)
        settings = msgspec.structs.replace(settings, learning_rate=settings.learning_rate / MOMENTUM_GAIN)
        example = batches(np.random.default_rng(settings.seed))[0]

        def build() -> nn.Module:
            blank = Network(info, self.width)
            return restore(blank, settings.start, example) if settings.start else blank

        network = fit(build, batches, RecallLoss(self.omega), settings, rmsprop)
        with tempfile.TemporaryDirectory() as folder:
            export(network, info, example, draft := Path(folder, "draft.onnx"))
            defective, sound = _worst_pieces(Classifier(Runner(draft, "cpu")), validation)
        threshold = best_threshold(defective, sound)
        export(network, msgspec.structs.replace(info, thresholds=(1 - threshold, threshold)), example, out)
        return {
            "threshold": threshold,
            "auc": auc(defective, sound),
            "defective_parts": len(defective),
            "defective_parts_failed": sum(score >= threshold for score in defective),
            "sound_parts": len(sound),
            "sound_parts_failed": sum(score >= threshold for score in sound),
        }


def rmsprop(parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
    return torch.optim.RMSprop(parameters, alpha=0.9, eps=1e-6, momentum=0.9, foreach=True)


def shortfall(chances: Tensor, labels: Tensor, omega: float) -> Tensor:
    """The paper's K, read as 1 - F, where F = (1 + ω²) P R / (ω² P + R) on counts that are chances."""
    hits = (chances * labels).sum()
    return 1 - ((1 + omega**2) * hits + 1) / (omega**2 * labels.sum() + chances.sum() + 1)


class RecallLoss:
    """Formulas 9 to 15: the cross entropy C and the shortfall K, each standardised over the steps so far.

    Their means have no gradient, so C + K std(C) / std(K) has the same minimum, in the unit of C.
    """

    MEMORY = 200

    def __init__(self, omega: float) -> None:
        self._omega = omega
        self._history: list[tuple[float, float]] = []

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        entropy = functional.cross_entropy(logits, labels)
        missed = shortfall(logits.softmax(1)[:, 1], labels, self._omega)
        self._history = [*self._history[1 - self.MEMORY :], (entropy.item(), missed.item())]
        of_entropy, of_missed = np.std(self._history, 0) + 1e-3
        return entropy + missed * float(of_entropy / of_missed)


class Pieces(Batches):
    """Varied as the detector's crops are. One is defective if it shows enough of a defect's box."""

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        pieces, labels = zip(*(self._piece(rng) for _ in range(self._size)), strict=True)
        return [np.stack(pieces), np.array(labels, np.int64)]

    def _piece(self, rng: np.random.Generator, tries: int = 20) -> tuple[Pixels, bool]:
        example, length = self._draw(rng), self._info.heights[0]
        pixels, marks = example.strip.pixels, list(example.marks)
        if rng.random() < 0.3:
            pixels, marks = paste(pixels, marks, self._draw(rng), rng)
        focus = rng.uniform(0, len(pixels))
        if marks and rng.random() < 0.4:
            _, (_, top, _, bottom) = marks[rng.integers(len(marks))]
            focus = rng.uniform(top, bottom) + rng.uniform(-0.35, 0.35) * length
        pixels, marks, focus = warp(pixels, marks, focus, rng)
        start = int(np.clip(focus - length / 2, 0, max(len(pixels) - length, 0)))
        shown = {label for label, _ in visible(marks, start, min(length, len(pixels)), pixels.shape[1])}
        # A sliver or a doubtful mark is neither, so another piece is drawn.
        if None in shown and 0 not in shown and tries:
            return self._piece(rng, tries - 1)
        return stretched(planes(relight(pixels, rng))[:, start : start + length], length), 0 in shown


def _worst_pieces(classifier: Classifier, examples: Sequence[Example]) -> tuple[list[float], list[float]]:
    """The score of each frame's defective part, and of its sound part. Few labelled frames are all sound."""
    defective, sound = [], []
    for example in examples:
        strip = example.strip.pixels
        shown = [
            {label for label, (_, top, _, bottom) in example.marks if top < end and start < bottom}
            for start, end in spans(len(strip), classifier.info.heights[0])
        ]
        scored = list(zip(piece_scores(classifier, strip).tolist(), shown, strict=True))
        defective += sorted(score for score, labels in scored if 0 in labels)[-1:]
        sound += sorted(score for score, labels in scored if not labels & {0, None})[-1:]
    if not sound:
        raise DatasetError("the validation part has no stretch of sound rail to choose a threshold on")
    return defective, sound


def best_threshold(defective: Sequence[float], sound: Sequence[float]) -> float:
    """Where recall most exceeds false alarms. Scores are blurred, so that no single frame decides."""
    thresholds = (1 / (1 + np.exp(np.linspace(2, -7, 91)))).round(4)

    def failed(scores: Sequence[float]) -> Pixels:
        chances = np.array(scores)[:, None]
        above, below = (chances * (1 - thresholds)) ** 2, ((1 - chances) * thresholds) ** 2
        shares: Pixels = (above / (above + below)).mean(0)
        return shares

    return float(thresholds[(failed(defective) - failed(sound)).argmax()])
