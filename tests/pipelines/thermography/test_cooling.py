import dataclasses

import numpy as np
import pytest

from inspectd.frame import Frame
from inspectd.pipelines.thermography.cooling import NotInspectable, find_cooling
from tests.pipelines.thermography.plates import shot, showing


def test_the_flash_is_found_in_a_file_that_does_not_mark_it():
    cooling = find_cooling(showing(shot(cold_frames=9).pixels))
    assert cooling.cold.tolist() == list(range(9))
    assert cooling.hot.tolist() == list(range(10, 63))
    assert cooling.ages[0] == pytest.approx(1.5 / 30)
    assert cooling.noise == pytest.approx(6, rel=0.15)


def test_a_flash_that_the_driver_marked_keeps_its_time():
    assert find_cooling(shot()).ages[0] == pytest.approx(2 / 30)


def test_a_recording_that_starts_hot_has_no_cold_frames():
    assert len(find_cooling(showing(shot().pixels[4:])).cold) == 0


def test_frames_of_a_long_pulse_are_neither_cold_nor_cooling():
    cooling = find_cooling(shot(pulse_s=0.3))
    assert (cooling.cold[-1], cooling.hot[0]) == (3, 13)


def test_saturated_frames_are_passed_over():
    frame = shot(ceiling_k=5)
    assert (frame.pixels[find_cooling(frame).hot[0]] == frame.pixels.max()).mean() < 0.005


def test_a_second_flash_ends_the_shot():
    pixels = shot().pixels
    assert find_cooling(showing(np.concatenate([pixels, pixels[4:] + 100]))).hot[-1] == 57


@pytest.mark.parametrize("times", [None, np.zeros(58), np.full(58, np.nan), np.arange(3.0)])
def test_times_that_cannot_be_true_give_way_to_frame_numbers(times):
    assert not find_cooling(dataclasses.replace(shot(), times=times)).timed


@pytest.mark.parametrize("lost", [slice(22, None), slice(15, 45)])
@pytest.mark.parametrize("shown", ["the last image", 0, np.nan])
def test_a_camera_that_freezes_or_goes_blank_interrupts_the_shot(lost, shown):
    pixels = shot().pixels.astype(np.float32)
    pixels[lost] = pixels[lost.start] if shown == "the last image" else shown
    with pytest.raises(NotInspectable, match="interrupted"):
        find_cooling(showing(pixels))


def test_a_recording_without_noise_may_come_to_rest():
    fading = np.exp(-np.arange(90) / 5)[:, None, None] * np.linspace(100, 200, 400).reshape(20, 20)
    assert find_cooling(showing(np.uint8(20 + fading))).hot[-1] == 89


NOISE = np.random.default_rng(0).normal(1000, 5, (40, 32, 32))


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (NOISE, "no_cooling"),
        (NOISE - 5 * np.arange(40)[:, None, None], "no_cooling"),
        (NOISE + 5 * np.arange(40)[:, None, None], "no_cooling"),
        (NOISE * np.nan, "no_cooling"),
        (NOISE * 0, "no_cooling"),
        (NOISE * 0 + 255, "no_cooling"),
        (NOISE[:1], "too_few_frames"),
        (NOISE[0], "too_few_frames"),
        (NOISE[..., :3], "too_few_frames"),
        (NOISE[:, :8], "too_small"),
        (np.broadcast_to(np.uint8(1), (3000, 1024, 1024)), "too_large"),
    ],
)
def test_a_stack_that_is_no_shot_is_refused_with_its_reason(pixels, reason):
    with pytest.raises(NotInspectable, match=reason):
        find_cooling(Frame(pixels=pixels, full_scale=4095))
