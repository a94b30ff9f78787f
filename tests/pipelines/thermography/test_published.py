import numpy as np
import pytest

from inspectd.pipelines.thermography import measures, published
from tests.pipelines.thermography.plates import shot

FRAMES = shot().pixels[4:, :40, :50].astype(np.float32)
EVERYWHERE = np.ones(FRAMES.shape[1:], bool)
MATRIX = FRAMES.reshape(54, -1).T
STANDARD = (MATRIX - MATRIX.mean(0)) / MATRIX.std(0)


def test_one_unit_sees_every_frame_and_three_see_a_third_each():
    assert published.view_mask(6).T.tolist() == [
        [1] * 6,
        [1, 1, 0, 0, 0, 0],
        [0, 0, 1, 1, 0, 0],
        [0, 0, 0, 0, 1, 1],
    ]


def test_the_fit_keeps_to_the_mask_and_comes_near_the_best_linear_reconstruction():
    mask = published.view_mask(54)
    encoder, decoder = published.fit_autoencoder(STANDARD, mask)
    assert not encoder[mask == 0].any()
    assert not decoder[mask == 0].any()
    linear = STANDARD @ encoder
    error = ((np.maximum(linear, published.LEAK * linear) @ decoder.T - STANDARD) ** 2).mean()
    with_one_component = 1 - np.linalg.svd(STANDARD, compute_uv=False)[0] ** 2 / STANDARD.size
    assert error < 1.1 * with_one_component


def test_the_autoencoder_gives_the_same_four_images_every_time():
    images = published.mae(FRAMES, EVERYWHERE)
    assert images.shape == (4, 40, 50)
    np.testing.assert_array_equal(images, published.mae(FRAMES, EVERYWHERE))


def test_principal_components_equal_those_of_an_svd():
    expected = np.linalg.svd(STANDARD, full_matrices=False)[0].T
    for image, component in zip(published.pct(FRAMES, EVERYWHERE)[:3], expected, strict=False):
        assert abs(np.corrcoef(image.ravel(), component)[0, 1]) > 0.999


def test_local_snr_looks_only_at_twice_the_defects_size():
    image = np.indices((40, 40)).sum(0) % 2 * 2.0
    image[:5] *= 10
    image[16:24, 16:24] = 6
    sound = measures.sound_material(np.ones((40, 40), bool), [box := (16, 16, 8, 8)])
    assert measures.local_snr(image, box, sound) == 5
    assert measures.global_snr(image, box, sound) == pytest.approx(
        (6 - image[sound].mean()) / image[sound].std(), abs=0.01
    )
