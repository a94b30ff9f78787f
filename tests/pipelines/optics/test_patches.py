"""Sites of a size or shape that the networks have not learnt must not pass."""

import cv2
import numpy as np
import pytest

from tests.pipelines.optics.pictures import frame, picture
from tests.pipelines.optics.test_inspection import METHODS, optics

SIZE = (480, 480)


def ellipse(x, y, width, height):
    ys, xs = np.mgrid[: SIZE[0], : SIZE[1]]
    return np.hypot((xs - x) / width, (ys - y) / height) < 0.5


def findings(mask, gain, margin=40, **keys):
    image = picture(size=SIZE, level=0.4 if gain < 1 else 0.12, noise=0.008, margin=margin) - 0.02
    image *= 1 + (gain - 1) * cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)
    return optics(polarity="dark" if gain < 1 else "bright", **keys).inspect(frame(image + 0.02)).findings


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gain", [0.05, 0.7, 1.5, 30])
@pytest.mark.parametrize(
    ("shape", "margin"),
    [
        ((240, 250, 240, 240), 40),
        ((60, 240, 130, 130), 40),
        ((20, 240, 110, 110), 0),
        ((240, 240, 36, 200), 40),
    ],
    ids=["half as wide as the beam", "at the rim", "at the frame's edge", "long"],
)
def test_a_large_site_is_one_finding_of_its_lit_area(shape, margin, gain, method):
    mask = ellipse(*shape)
    found = findings(mask, gain, margin, method=method)
    area = pytest.approx(mask[:, margin:].sum(), rel=0.2 if method == "detector" else 0.4)
    assert [finding.measures["area_px"] for finding in found] == [area]


@pytest.mark.parametrize("x", [240, 242, 244, 246])
def test_a_narrow_black_site_fails_wherever_it_lies_on_the_cells(x):
    assert [finding.fails for finding in findings(ellipse(x, x, 16, 70), 0.05, max_diameter=20)] == [True]


@pytest.mark.parametrize("gain", [0.05, 3])
def test_a_thin_scratch_is_no_large_site(gain):
    scratch = cv2.line(np.zeros(SIZE, np.uint8), (80, 100), (400, 330), 1, 2)
    assert not any(finding.fails for finding in findings(scratch, gain, max_diameter=30))


def test_the_gaps_of_an_array_of_beams_are_no_sites():
    image = np.tile(picture(size=(240, 240), margin=25), (2, 2))
    assert not optics(polarity="dark").inspect(frame(image)).findings


def test_strong_modulation_is_no_site():
    ys, xs = np.mgrid[: SIZE[0], : SIZE[1]]
    image = picture(size=SIZE, margin=40) * (1 + 0.35 * np.sin(xs / 60) * np.sin(ys / 50))
    assert not optics().inspect(frame(image)).findings
