import numpy as np
import pytest
from torch import nn

from inspectd.dataset import DatasetError
from inspectd.pipelines.inference.classifier import Classifier, agreement, confusion
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.training.classifier import Examples, train_classifier
from inspectd.pipelines.training.loop import TrainingSettings

INFO = ModelInfo(pipeline="test", labels=("dim", "lit"), thresholds=(0.5, 0.5), heights=(4,), widths=(4,))
SETTINGS = TrainingSettings(steps=40, learning_rate=0.05, threads=1, device="cpu")


def network():
    return nn.Sequential(nn.Flatten(), nn.Linear(16, 2))


def examples(dim, lit):
    labels = np.repeat([0, 1], [dim, lit])
    noise = np.random.default_rng(dim).integers(0, 60, (len(labels), 1, 4, 4))
    return Examples((noise + 60 + 80 * labels[:, None, None, None]).astype(np.uint8), labels)


def test_a_rare_label_is_learnt_and_any_number_of_images_is_scored_alike(tmp_path):
    out, held = tmp_path / "model.onnx", examples(10, 10)
    assert train_classifier(network, INFO, examples(300, 2), held, SETTINGS, out)["accuracy"] == 1

    classifier = Classifier(Runner(out, "cpu"), batch=7)
    scores = classifier.scores(held.images)
    assert scores.sum(1) == pytest.approx(1)
    assert classifier.scores(held.images[-1:]) == pytest.approx(scores[-1:], abs=1e-5)
    assert classifier.scores(held.images[:0]).shape == (0, 2)


def test_a_label_without_examples_is_named(tmp_path):
    with pytest.raises(DatasetError, match="no example of `lit`"):
        train_classifier(network, INFO, examples(5, 0), examples(1, 1), SETTINGS, tmp_path / "model.onnx")


def test_kappa_discounts_agreement_by_chance():
    truths, answers = np.repeat([0, 0, 1, 1], [20, 5, 10, 15]), np.repeat([0, 1, 0, 1], [20, 5, 10, 15])
    figures = agreement(confusion(truths, answers, 2), ["a", "b"])
    assert figures == {"examples": 50, "accuracy": 0.7, "kappa": 0.4, "recall_a": 0.8, "recall_b": 0.6}
