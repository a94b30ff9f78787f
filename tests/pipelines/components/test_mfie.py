import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inspectd.pipelines.components.mfie import (
    SIDE,
    features,
    first_component,
    gabor_texture,
    homomorphic_value,
)

STRIPES = np.tile(np.where(np.arange(SIDE) % 6 < 3, 200, 100), (SIDE, 1))


def rgb(plane):
    return np.dstack([plane] * 3).astype(np.uint8)


def test_the_homomorphic_value_keeps_the_surface_and_loses_the_lighting():
    lighting = np.linspace(0.4, 1, SIDE)[:, None]
    even, uneven = (homomorphic_value(rgb(STRIPES * light))[12:-12] for light in (1, lighting))
    assert np.allclose(uneven, even, rtol=0.05)
    assert even.max() / even.min() > 1.9


def test_the_first_component_parts_colours_of_equal_brightness():
    crop = np.full((SIDE, SIDE, 3), (200, 100, 50), np.uint8)
    crop[:, : SIDE // 2] = (50, 100, 200)
    assert np.isclose(np.ptp(first_component(crop)), np.hypot(150, 150) / np.sqrt(3), rtol=0.01)


def test_the_gabor_plane_answers_stripes_either_way_and_not_a_flat_surface():
    across, down, flat = (
        gabor_texture(np.float32(p)).mean() for p in (STRIPES, STRIPES.T.copy(), STRIPES * 0 + 150)
    )
    assert flat < 0.1 < 50 < across
    assert np.isclose(across, down, rtol=0.01)


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([1, 256]), st.sampled_from(["mfie", "rgb"]))
def test_any_crop_gives_three_planes_of_the_networks_size(height, width, levels, planes):
    result = features(np.random.default_rng(0).integers(0, levels, (height, width, 3), np.uint8), planes)
    assert (result.shape, result.dtype) == ((3, SIDE, SIDE), np.uint8)
