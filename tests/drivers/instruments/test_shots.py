import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.drivers.instruments.shots import Recipe, ShotCutter
from inspectd.frame import Frame
from tests.drivers.instruments.plates import cold, cooling, sequence

RECIPE = Recipe(cold_frames=5, cooling_frames=54, max_lost_frames=2, kelvin_per_count=None)


def cut(images, lost=()):
    cutter = ShotCutter(RECIPE)
    shots = [
        cutter.lose(1) if n in lost else cutter.see(Frame(pixels=image, full_scale=65535), n / 30)
        for n, image in enumerate(images)
    ]
    return list(filter(None, shots))


@given(before=st.integers(1, 40), rise=st.integers(30, 20_000), between=st.integers(0, 20))
def test_each_flash_gives_one_shot_with_the_flash_at_zero(before, rise, between):
    images = sequence(cold(before), cooling(rise=rise), cold(between + 1), cooling(rise=rise + 100), cold(9))
    first, second = cut(images)
    kept = min(before, 5)
    assert (first.fault, second.fault, first.count) == (None, None, kept + 54)
    assert np.array_equal(first.pixels, images[before - kept : before + 54])
    assert first.times == pytest.approx(np.arange(-kept, 54) / 30)
    assert second.count == min(between + 1, 5) + 54


@pytest.mark.parametrize("noise", [0, 1, 6, 50])
def test_noise_and_drift_are_no_flash(noise):
    assert cut(sequence(np.linspace(0, 300, 600), noise=noise)) == []


def test_noise_between_the_first_two_frames_is_no_flash_even_near_0_celsius():
    for seed in range(8):
        cutter = ShotCutter(
            Recipe(cold_frames=5, cooling_frames=54, max_lost_frames=2, kelvin_per_count=None)
        )
        for number, counts in enumerate(sequence(cold(2), seed=seed)):
            cutter.see(Frame(pixels=(counts - 29315.0) / 100, full_scale=255), number)
        assert not cutter.flashed


def test_a_flash_that_takes_several_frames_to_peak_is_one_shot():
    (shot,) = cut(sequence(cold(9), [200, 700, 900], cooling(60)))
    assert shot.fault is None and shot.pixels[5].mean() == pytest.approx(29315 + 200, abs=1)


def test_a_warm_plate_put_in_view_is_not_a_good_shot():
    assert [shot.fault for shot in cut(sequence(cold(9), cold(80) + 300))] == ["no_cooling"]


def test_a_flash_soon_after_a_warm_plate_came_is_found():
    (shot,) = cut(sequence(cold(9), cold(20) + 300, cooling() + 300))
    assert shot.fault is None and shot.pixels[:5].mean() == pytest.approx(29315 + 300, abs=1)


def test_a_second_flash_spoils_the_first_shot_and_shares_no_frame_with_it():
    first, second = cut(sequence(cold(5), cooling(30), cooling() + 180))
    assert (first.fault, second.fault, first.count + second.count) == ("cut_short", None, 5 + 30 + 54)


@pytest.mark.parametrize(
    ("lost", "fault"),
    [
        ({7}, None),
        ({40, 50}, None),
        ({63}, None),
        ({9}, "lost_frames"),
        ({10}, "lost_frames"),
        ({15}, "lost_frames"),
        ({30, 40, 50}, "lost_frames"),
    ],
)
def test_only_lost_frames_that_matter_spoil_a_shot(lost, fault):
    (shot,) = cut(sequence(cold(10), cooling(70)), lost)
    assert shot.fault == fault
    assert shot.count == len(shot.pixels) + len(lost) == len(shot.times) + len(lost)


def test_a_flash_is_found_in_degrees_with_dead_pixels():
    images = sequence(cold(9), cooling()) / 100 - 273.15
    images[:, 3, 3] = np.nan
    assert [shot.fault for shot in cut(images)] == [None]
