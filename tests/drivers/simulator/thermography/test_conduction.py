import itertools

import numpy as np
import pytest

from inspectd.drivers.simulator.thermography import ThermographyScene, families
from inspectd.drivers.simulator.thermography.conduction import Insert, Plate, faces, surface_rise

TIMES = np.geomspace(0.02, 2, 26)
EVEN = np.ones((48, 48), np.float32)


def with_insert(side, **insert):
    mask = np.zeros(EVEN.shape, np.uint8)
    mask[24 - side // 2 : 24 + side // 2, 24 - side // 2 : 24 + side // 2] = 1
    return surface_rise(Plate(absorbed=EVEN, inserts=[Insert(mask=mask, **insert)], convection_mm_s=0), TIMES)


def slab(thickness_mm):
    """The closed form for an insulated slab, by the method of images."""
    echoes = np.exp(-((np.arange(1, 40)[:, None] * thickness_mm) ** 2) / (0.42 * TIMES))
    return (1 + 2 * echoes.sum(0)) / np.sqrt(TIMES)


@pytest.mark.parametrize("thickness_mm", [0.8, 3])
def test_a_sound_plate_cools_as_the_closed_form_says(thickness_mm):
    plate = Plate(absorbed=EVEN, thickness_mm=thickness_mm, convection_mm_s=0)
    np.testing.assert_allclose(surface_rise(plate, TIMES)[:, 5, 5], slab(thickness_mm), rtol=0.03)


def test_over_a_wide_gap_it_cools_as_a_plate_of_that_depth():
    depth = faces(3)[8]
    np.testing.assert_allclose(
        with_insert(44, depth_mm=depth, resistance_mm=1e4)[:, 24, 24], slab(depth), rtol=0.03
    )


def test_heat_flows_around_a_narrow_insert():
    narrow, wide = (with_insert(side, depth_mm=0.6, resistance_mm=1)[-1] for side in (4, 20))
    assert 0 < narrow[24, 24] - narrow[0, 0] < (wide[24, 24] - wide[0, 0]) / 3
    assert wide[24, 36] > 1.02 * wide[0, 0]


def test_metal_shows_cold():
    last = with_insert(20, depth_mm=0.5, resistance_mm=0, capacity_mm=0.5)[-1]
    assert last[24, 24] < 0.95 * last[0, 0]


def test_the_measured_family_keeps_to_its_stated_depths_and_noise():
    plate, rig = families.cfrp(np.random.default_rng(0), 20)
    assert all(0.3 <= insert.depth_mm <= 1.1 for insert in plate.inserts)
    assert rig.noise_k == 0.06


def test_a_coupon_ends_cooler_at_its_edges():
    plate, _ = families.coupon(np.random.default_rng(1), 0)
    last = surface_rise(plate, np.geomspace(0.01, 1, 20) / plate.leak_per_s.max())[-1]
    assert last.flat[plate.leak_per_s.argmax()] < 0.97 * last.flat[plate.leak_per_s.argmin()]


def test_the_live_instrument_starts_with_a_defect_and_then_a_sound_plate():
    (frame, truths), (_, none) = itertools.islice(ThermographyScene().frames(0), 2)
    assert (frame.pixels.shape, frame.count, bool(truths), none) == ((58, 240, 320), 58, True, [])
    assert (frame.pixels[0].astype(float) - frame.pixels[1]).std() == pytest.approx(6 * 2**0.5, rel=0.05)


def test_the_same_seed_gives_the_same_shot():
    first, again, other = (next(ThermographyScene().examples(seed))[0].pixels for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
