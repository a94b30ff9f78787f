from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inspectd import dataset
from inspectd.drivers.simulator.rail import RailScene
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail import SHIPPED
from inspectd.pipelines.rail.training import RailTraining
from inspectd.pipelines.rail.training.detection import INFO, STAGES
from inspectd.pipelines.rail.training.folds import held_groups
from inspectd.pipelines.training.detector import DenseDetector
from inspectd.pipelines.training.weights import restore


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("rail") / "set", RailScene(width=480, height=360).examples(5)
    dataset.write(folder, ((*next(examples), "train") for _ in range(12)))
    return dataset.read(folder)


def test_a_restored_network_computes_what_its_file_does():
    batch, other = np.random.default_rng(0).integers(60, 200, (2, 2, INFO.channels, 192, 96), np.uint8)
    network = restore(DenseDetector(INFO, STAGES), SHIPPED, batch)
    with torch.no_grad():
        assert np.allclose(network(torch.from_numpy(other)), Runner(SHIPPED, "cpu").run(other)[0], atol=0.01)


@pytest.mark.parametrize(("pretrain", "is_good"), [(0, True), (2, False)])
def test_training_starts_from_the_shipped_model_unless_it_pretrains(samples, tmp_path, pretrain, is_good):
    training = RailTraining(steps=3, pretrain=pretrain, threads=1)
    figures = training.train([samples, samples[:1]], tmp_path / "own.onnx")
    assert figures["frames"] + figures["left_out_for_no_rail"] == len(samples)
    assert (figures["recall"] > 0.6 and figures["precision"] > 0.6) == is_good
    assert Runner(tmp_path / "own.onnx", "cpu").info.thresholds[0] == figures["threshold"]


@given(st.lists(st.sampled_from("abcdef"), min_size=1, max_size=30), st.integers(2, 5))
def test_each_group_is_held_back_once_unless_it_is_most_of_the_set(groups, folds):
    parts = held_groups([SimpleNamespace(group=group, split="train") for group in groups], folds)
    held = sorted(group for part in parts for group in part)
    assert held == sorted({group for group in groups if groups.count(group) <= len(groups) / 2})
    assert len(parts) == min(folds, len(held))


def test_groups_marked_validation_are_the_only_fold():
    splits = {"a": "train", "b": "validation", "c": "train"}
    assert held_groups([SimpleNamespace(group=g, split=split) for g, split in splits.items()], 3) == [{"b"}]
