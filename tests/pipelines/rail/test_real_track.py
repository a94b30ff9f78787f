import numpy as np
import pytest
from PIL import Image

from inspectd import dataset
from inspectd.pipelines.rail import RailSettings
from inspectd.pipelines.rail.head import Head, find_head
from inspectd.pipelines.rail.labels import EVALUATOR, label_index

pytestmark = pytest.mark.realdata


def test_the_head_is_found_in_rail400_and_holds_the_labelled_defects(data):
    found, on_head = [], []
    for sample in dataset.read(data / "rail400"):
        head = find_head(sample.frame())
        found.append(isinstance(head, Head) and not head.sideways and 200 < head.width < 560)
        for x, y, width, height in (t.box for t in sample.truths if label_index(t.label) == 0 and found[-1]):
            across = x + width / 2 - head.slope * (y + height / 2 - head.length / 2)
            on_head.append(head.left <= across <= head.left + head.width)
    assert np.mean(found) >= 0.99
    assert np.mean(on_head) >= 0.99


def test_the_narrow_head_is_told_from_its_foot_and_the_sleepers(data, inspect):
    inspections = [inspect(sample.frame().pixels) for sample in dataset.read(data / "rail-frames")]
    assert [inspection.coverage for inspection in inspections] == [1, 1, 1]
    for inspection in inspections:
        assert np.allclose(inspection.outline, [(244, 0), (294, 0), (294, 1024), (244, 1024)], atol=7)


@pytest.mark.parametrize("name", ["rsdds-type1", "rsdds-type2"])
def test_strips_of_the_head_are_taken_whole(data, name):
    assert all(find_head(sample.frame()).whole for sample in dataset.read(data / name))


@pytest.mark.parametrize("name", ["pcb-modules", "optics-darkfield-scratches", "mfl-pipemfl-samples"])
def test_a_picture_of_something_else_is_not_inspectable(data, inspect, name):
    for path in sorted((data / name / "images").iterdir())[:25]:
        with Image.open(path) as image:
            assert inspect(np.asarray(image.convert("L"))).verdict(0.9) == "not_inspectable", path.name


def test_the_shipped_model_keeps_its_figures_on_rail400(data):
    samples = [sample for sample in dataset.read(data / "rail400") if sample.split == "test"]
    figures = EVALUATOR.evaluate(RailSettings(device="cpu"), samples)
    assert figures["auc"] >= 0.9
    assert figures["defective_frames_caught"] >= 42
    assert figures["harmless_frames_failed"] <= 4


def test_drops_on_the_shoulders_are_seldom_called_defects(data, inspect):
    inspections = [inspect(sample.frame().pixels) for sample in dataset.read(data / "rail-frames")]
    assert sum(finding.fails for inspection in inspections for finding in inspection.findings) <= 3
