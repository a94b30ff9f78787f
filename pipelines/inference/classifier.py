"""Runs a network that gives one logit for each label of a small image, and scores its answers."""

from collections.abc import Sequence

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.evaluation import Figures, share
from inspectd.pipelines.inference.runner import CUDA, Runner


class Classifier:
    """Takes any number of images, `batch` at a time. That bounds memory, and is the one shape CUDA sees."""

    def __init__(self, runner: Runner, batch: int = 32) -> None:
        self._runner = runner
        self._batch = batch
        self.info = info = runner.info
        self.scores(np.zeros((1, info.channels, info.heights[0], info.widths[0]), info.dtype))

    def scores(self, images: Pixels) -> Pixels:
        """N×labels probabilities for N×C×H×W integers of the model's size."""
        if not len(images):
            return np.empty((0, len(self.info.labels)), np.float32)
        return softmax(in_batches(self._runner, images, self._batch))


def in_batches(runner: Runner, images: Pixels, batch: int) -> Pixels:
    """The model's output for one image or more."""
    outputs = []
    for start in range(0, len(images), batch):
        part = images[start : start + batch]
        count = len(part)
        if runner.provider == CUDA:
            part = np.resize(part, (batch, *part.shape[1:]))
        outputs.append(runner.run(part)[0][:count])
    return np.concatenate(outputs)


def softmax(logits: Pixels) -> Pixels:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    probabilities: Pixels = odds / odds.sum(1, keepdims=True)
    return probabilities


def confusion(truths: Pixels, answers: Pixels, classes: int) -> Pixels:
    """How often each label's index (the row) was answered with each other (the column)."""
    counts = np.zeros((classes, classes), np.int64)
    np.add.at(counts, (truths, answers), 1)
    return counts


def agreement(counts: Pixels, labels: Sequence[str]) -> Figures:
    """The accuracy, Cohen's kappa and each label's recall, from a confusion matrix."""
    total, right = int(counts.sum()), int(counts.trace())
    chance = int(counts.sum(0) @ counts.sum(1))
    return {
        "examples": total,
        "accuracy": share(right, total),
        "kappa": share(right * total - chance, total**2 - chance),
        **{
            f"recall_{label}": share(int(counts[n, n]), int(counts[n].sum()))
            for n, label in enumerate(labels)
        },
    }
