import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.pipelines.inference.detector import Detector, bounding_box, decode, padded
from inspectd.pipelines.inference.runner import CUDA, Runner
from inspectd.pipelines.rail import SHIPPED

RUNNER = Runner(SHIPPED, "cpu")
INFO = RUNNER.info


class Bucketed:
    """The CPU's session, held to the shapes that are warmed on CUDA."""

    info, provider = INFO, CUDA

    def run(self, batch):
        assert batch.shape[2] in INFO.heights
        return RUNNER.run(batch)


@given(st.integers(1, 2200))
def test_tiles_give_the_maps_of_one_pass_on_either_device(height):
    planes = np.random.default_rng(height).integers(60, 200, (INFO.channels, height, 96), np.uint8)
    whole = RUNNER.run(padded(planes, INFO)[None])[0][0]
    for runner in (RUNNER, Bucketed()):
        assert np.allclose(Detector(runner).maps(planes), whole, atol=1e-4)


def test_each_object_is_one_detection_with_its_box():
    maps = np.full((7, 24, 12), -9, np.float32)
    maps[3:] = np.log(2.5)
    maps[0, 5, 5], maps[0, 7, 5] = 2, 1
    maps[0, 15, 5] = -1
    maps[2, 20, 0] = 0.5
    defect, dirt = decode(maps, INFO, (0.5, 0.5, 0.5), (192, 96))
    assert (defect.label, defect.score, defect.fails) == ("defect", 0.8808, True)
    assert defect.corners == pytest.approx((24, 24, 64, 64))
    assert (dirt.label, dirt.fails, dirt.corners[0]) == ("dirt", False, 0)


def test_nothing_is_detected_in_the_padding():
    maps = np.zeros((7, 24, 12), np.float32)
    maps[0, 20, 5] = 5
    assert decode(maps, INFO, (0.9, 0.9, 0.9), (100, 96)) == []


@given(st.lists(st.tuples(st.floats(-50, 150), st.floats(-50, 150)), min_size=1, max_size=4))
def test_a_bounding_box_is_in_the_frame_and_never_empty(points):
    x, y, width, height = bounding_box(np.array(points), 80, 100)
    assert 0 <= x < x + width <= 100
    assert 0 <= y < y + height <= 80
