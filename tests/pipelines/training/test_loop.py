from pathlib import Path

import numpy as np
import pytest
import torch

from inspectd.dataset import Sample
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import ModelError, Runner
from inspectd.pipelines.training.detector import DenseDetector, detection_loss, targets
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit, hold_back

INFO = ModelInfo(
    pipeline="squares",
    labels=("dark",),
    thresholds=(0.4,),
    heights=(48, 96),
    widths=(48,),
    stride=4,
    multiple=8,
    margin=16,
)


def squares(rng):
    images = rng.integers(120, 136, (8, 1, 48, 48), np.uint8)
    places = rng.integers(0, 40, (8, 2))
    for image, (x, y) in zip(images, places, strict=True):
        image[0, y : y + 8, x : x + 8] = 30
    return [images, *targets([[(0, (x, y, x + 8, y + 8))] for x, y in places], (48, 48), INFO)]


def trained(steps, seed=0):
    settings = TrainingSettings(steps=steps, seed=seed, learning_rate=0.03, threads=1, device="cpu")
    return fit(lambda: DenseDetector(INFO, [(8, 1)] * 3), squares, detection_loss, settings)


def samples(sizes, marked=()):
    return [
        Sample(
            path=Path(f"{group}{n}"), truths=[], group=group, split="validation" if group in marked else None
        )
        for group, size in sizes.items()
        for n in range(size)
    ]


def test_a_trained_detector_finds_its_object_through_onnx_runtime(tmp_path):
    images, *_, boxes = squares(np.random.default_rng(99))
    export(trained(120), INFO, images, tmp_path / "squares.onnx")
    detector = Detector(Runner(tmp_path / "squares.onnx", "cpu"))
    assert detector.info == INFO
    for image, box in zip(images, boxes, strict=True):
        (detection,) = detector.detect(image)
        assert detection.corners == pytest.approx(box * INFO.stride, abs=3)


def test_the_seed_decides_the_weights():
    first, again, other = (next(trained(2, seed).parameters()) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_batch_with_no_object_has_a_loss():
    empty = map(torch.from_numpy, targets([[], []], (48, 48), INFO))
    assert 0 < detection_loss(torch.zeros(2, 5, 12, 12), *empty) < np.inf


def test_an_export_that_differs_from_torch_leaves_the_old_file(tmp_path):
    class Drifting(torch.nn.Module):
        calls = 0

        def forward(self, pixels):
            self.calls += 1
            return pixels.float() + self.calls

    (out := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ModelError, match="differs from torch"):
        export(Drifting(), INFO, np.zeros((1, 1, 48, 48), np.uint8), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("sizes", "marked", "held"),
    [
        ({"a": 70, "b": 10, "c": 8, "d": 12}, (), {"b", "c"}),
        ({"a": 60, "b": 40}, (), {"b"}),
        ({"a": 70, "b": 10}, ("a",), {"a"}),
        ({"a": 5}, (), set()),
    ],
)
def test_validation_takes_whole_groups(sizes, marked, held):
    training, validation = hold_back(samples(sizes, marked), TrainingSettings())
    assert {sample.group for sample in validation} == held
    assert {sample.group for sample in training} == set(sizes) - held
