import numpy as np
import pytest

from inspectd.drivers.simulator.rail.track import Track
from inspectd.frame import Frame
from inspectd.pipelines.rail.head import Head, find_head
from inspectd.pipelines.rail.quality import unjudgeable
from inspectd.pipelines.rail.strip import rectify
from tests.pipelines.rail.plain_track import plain_track


def across(*runs):
    """A rail whose profile is these runs of a width and a tone."""
    profile = np.concatenate([np.full(width, tone) for width, tone in runs])
    pixels = profile + np.random.default_rng(0).normal(0, 2, (480, len(profile)))
    return Frame(pixels=pixels.clip(0, 255).astype(np.uint8), full_scale=255)


@pytest.mark.parametrize(
    ("width", "height", "head", "light"),
    [(960, 720, 160, 105), (240, 960, 72, 105), (240, 960, 72, 5), (320, 320, 53, 105), (160, 720, 72, 105)],
)
def test_the_foot_and_the_ballast_are_not_head_whatever_the_shape_of_the_frame(width, height, head, light):
    found = find_head(Track(7, width, head, light, 0).view(5, height)[0])
    assert (found.left, found.width) == pytest.approx(((width - head) / 2, head), abs=0.07 * head)


def test_a_flat_foot_without_a_shadow_is_not_head():
    found = find_head(across((150, 10), (40, 70), (80, 200), (40, 70), (150, 10)))
    assert (found.left, found.width) == pytest.approx((190, 80), abs=2)


def test_dim_shoulders_that_fade_into_the_running_band_are_head():
    shoulder = [(4, tone) for tone in np.linspace(45, 130, 10)]
    found = find_head(across((150, 5), *shoulder, (80, 200), *shoulder[::-1], (150, 5)))
    assert (found.left, found.width) == pytest.approx((150, 160), abs=2)


def test_a_flat_band_is_found_among_bright_sleepers_either_way_round_and_askew():
    found = 0
    for seed in range(60):
        pixels, width = plain_track(seed)
        head = find_head(frame := Frame(pixels=pixels, full_scale=255))
        if isinstance(head, Head) and head.width == pytest.approx(width, rel=0.15):
            found += not unjudgeable(rectify(frame, head, 96))
    assert found >= 55
