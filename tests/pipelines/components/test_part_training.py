import dataclasses

import numpy as np
import pytest

from inspectd import dataset
from inspectd.dataset import Truth
from inspectd.drivers.simulator.components import ComponentsScene
from inspectd.errors import InspectdError
from inspectd.pipelines.components.boxes import corners
from inspectd.pipelines.components.evaluation import EVALUATOR
from inspectd.pipelines.components.labels import FIVE
from inspectd.pipelines.components.parts import SHIPPED, PartSettings

pytest.importorskip("torch")

from inspectd.pipelines.components.training import ComponentsTraining
from inspectd.pipelines.components.training.boards import DOUBTFUL, NO_PART
from inspectd.pipelines.components.training.proposer import STRIDE, targets

BRIEF = {"steps": 2, "batch": 32, "learning_rate": 1e-5, "threads": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boards")
    boards = zip(range(3), ComponentsScene(width=480, height=360).examples(1001), strict=False)
    dataset.write(folder, ((frame, truths, "train") for _, (frame, truths) in boards))
    return dataset.read(folder)


def renamed(samples, names):
    return [
        dataclasses.replace(s, truths=[Truth(names.get(t.label, t.label), t.box) for t in s.truths])
        for s in samples
    ]


def test_the_detector_takes_a_users_labels_and_keeps_what_it_knew(samples, tmp_path):
    own = renamed(samples, {"ic": "chip"})
    figures = ComponentsTraining(**BRIEF).train([own], out := tmp_path / "own.onnx")
    finder = PartSettings(model=out).part_finder()
    assert "chip" in finder.labels and not {"ic", "pads"} & set(finder.labels)
    assert finder.threshold == figures["threshold"]
    assert figures["ap50_resistor"] > 0.7


def test_mfie_goes_on_from_a_model(samples, tmp_path):
    training = ComponentsTraining(
        **BRIEF, method="mfie", start=SHIPPED["mfie"], labels=("resistor", "Capacitor")
    )
    figures = training.train([samples], tmp_path / "own.onnx")
    assert figures["labels"] == "capacitor resistor"
    assert figures["accuracy"] > 0.9


def test_mfie_can_see_plain_rgb_and_names_every_part_by_a_users_labels(samples, tmp_path):
    own = renamed(samples, {"resistor": "passive", "capacitor": "passive", "ic": "active"})
    training = ComponentsTraining(
        **BRIEF, method="mfie", planes="rgb", labels=("passive", "active"), threshold=0.5
    )
    training.train([own], out := tmp_path / "own.onnx")
    parts = PartSettings(method="mfie", model=out).part_finder().find(samples[0].frame().pixels)
    assert parts and {part.label for part in parts} <= {"passive", "active"}


def test_evaluation_scores_boards_and_crops(samples):
    report = EVALUATOR.report(PartSettings(), samples)
    assert report.figures["crops"] == sum(truth.label in FIVE for s in samples for truth in s.truths)
    assert min(report.figures[name] for name in ("recall", "precision", "five_class_map50", "kappa")) > 0.8
    assert "confusion" in report.plots


@pytest.mark.parametrize(
    ("keys", "count", "message"),
    [
        ({}, 1, "two labelled boards or more"),
        ({"weights": (1, 2)}, 3, "one for each data set"),
        ({"labels": ("resister",)}, 3, "did you mean `resistor`"),
        ({"backbone": SHIPPED["mfie"]}, 3, "is not timm's mobilenetv4_conv_small"),
        ({"method": "mfie", "planes": "rgb", "start": SHIPPED["mfie"]}, 3, "sees `mfie`, not `rgb`"),
    ],
)
def test_training_that_cannot_work_is_refused(samples, tmp_path, keys, count, message):
    with pytest.raises(InspectdError, match=message):
        ComponentsTraining(**BRIEF, **keys).train([samples[:count]], tmp_path / "own.onnx")


def test_a_box_outside_its_photo_is_refused(samples, tmp_path):
    astray = dataclasses.replace(samples[0], truths=[Truth("ic", (900, 0, 20, 20))])
    with pytest.raises(InspectdError, match="a box lies outside its 480×360 pixels"):
        ComponentsTraining(**BRIEF, threshold=0.5).train([[astray]], tmp_path / "own.onnx")


def test_the_proposer_is_taught_parts_and_empty_footprints_but_not_unknown_parts():
    boxes = corners([(8, 8, 20, 12), (48, 8, 20, 12), (88, 8, 20, 12)])
    heat, counts, owner, _ = targets(boxes, np.array([0, NO_PART, DOUBTFUL]))
    middles = 3, [4, 14, 24]
    assert (heat[middles].tolist(), counts[middles].tolist()) == ([1, 0, 0], [1, 1, 0])
    assert np.array_equal(owner[:, 3, 4] * STRIDE, boxes[0])
