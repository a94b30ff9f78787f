import numpy as np
import pytest

from inspectd.pipelines.evaluation import lies_on
from inspectd.pipelines.thermography import contrast
from inspectd.pipelines.thermography.cooling import find_cooling
from inspectd.pipelines.thermography.locate import boxes_of
from inspectd.pipelines.thermography.measures import window
from inspectd.pipelines.thermography.normalisation import departures
from inspectd.pipelines.thermography.planes import pyramid
from inspectd.pipelines.thermography.texture import polished
from inspectd.pipelines.thermography.warm_spot import warm_spot
from tests.pipelines.thermography.plates import BOXES, WIDE, coupon, shot


def enhanced(frame, boxes):
    plate = departures(find_cooling(frame))
    return contrast.enhanced(pyramid(plate)[1], plate.judged, boxes)


def test_the_polish_removes_rows_and_columns_and_keeps_a_patch():
    rng = np.random.default_rng(0)
    stripes = rng.normal(size=(40, 1, 2)) + rng.normal(size=(1, 50, 2))
    patch = np.zeros((40, 50, 2))
    patch[10:18, 20:30] = 3
    np.testing.assert_allclose(polished(np.float32(stripes + patch), patch[..., 0] == 0), patch, atol=0.3)


def test_a_warm_insert_is_bright_and_a_cold_one_dark():
    assert enhanced(shot(), BOXES)[window(BOXES[0])].mean() > 10
    assert enhanced(shot(resistance_mm=0, capacity_mm=0.5), BOXES)[window(BOXES[0])].mean() < -10


def test_neither_a_fading_grain_nor_loss_at_the_edges_hides_a_wide_weak_defect():
    image = enhanced(coupon(), [WIDE])
    assert image[window(WIDE)].mean() > 5
    assert image[window(WIDE)].max() == image.max()


@pytest.mark.parametrize("frame", [shot, coupon])
def test_a_sound_plate_is_flat_with_or_without_noise(frame):
    assert np.abs(enhanced(frame(()), [])).max() < 5


@pytest.mark.parametrize(("frame", "count"), [(coupon(), 1), (coupon(()), 0), (shot(()), 0)])
def test_a_wide_warm_spot_is_found_with_no_model(frame, count):
    plate = departures(find_cooling(frame))
    spots = warm_spot(pyramid(plate)[1], plate.judged, 0.5)
    assert [lies_on(box, WIDE) for box in boxes_of(spots, plate.judged.shape)] == [True] * count
