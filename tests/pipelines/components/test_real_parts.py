import cv2
import numpy as np
import pytest

from inspectd import dataset
from inspectd.dataset import Truth
from inspectd.pipelines.components.evaluation import EVALUATOR, Tally
from inspectd.pipelines.components.labels import FIVE
from inspectd.pipelines.components.parts import PartSettings

pytestmark = pytest.mark.realdata


@pytest.fixture
def unseen(data):
    return [sample for sample in dataset.read(data / "pcb-wacv") if sample.split == "test"]


def test_the_parts_of_unseen_boards_are_found_and_named(unseen):
    figures = EVALUATOR.evaluate(PartSettings(device="cpu"), unseen)
    assert min(figures["five_class_recall"], figures["five_class_precision"]) >= 0.8
    assert figures["five_class_map50"] >= 0.7
    assert figures["accuracy"] >= 0.95 and figures["kappa"] >= 0.93


def test_the_published_method_names_the_crops_of_unseen_boards(unseen):
    figures = EVALUATOR.evaluate(PartSettings(device="cpu", method="mfie", search="fast"), unseen)
    assert figures["accuracy"] >= 0.94 and figures["kappa"] >= 0.91


def test_most_parts_are_still_found_where_the_median_chip_is_14_pixels_long(unseen):
    finder, tally = PartSettings(device="cpu").part_finder(), Tally()
    for sample in unseen:
        if chips := [max(t.box[2:]) for t in sample.truths if t.label in ("resistor", "capacitor")]:
            scale = 14 / np.median(chips)
            rgb = cv2.resize(sample.frame().pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            truths = [Truth(t.label, tuple(side * scale for side in t.box)) for t in sample.truths]
            tally.add(truths, finder.find(rgb))
    print(figures := tally.figures(0, FIVE))  # The figures that the manual gives.
    assert figures["recall"] >= 0.65 and figures["precision"] >= 0.8
