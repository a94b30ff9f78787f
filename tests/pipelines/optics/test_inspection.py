import functools
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from inspectd.dataset import Sample
from inspectd.drivers.simulator.optics import OpticsScene
from inspectd.frame import Frame
from inspectd.pipelines.evaluation import Outcome
from inspectd.pipelines.optics import OpticsSettings, inspection
from inspectd.pipelines.optics.scoring import EVALUATOR
from tests.pipelines.optics.pictures import centres, frame, picture, shot

PAIR = [(90.3, 100.6, 14, -8), (220.8, 200.2, 20, 8)]
METHODS = ["detector", "tile-cnn"]


@functools.cache
def optics(**keys):
    return OpticsSettings(device="cpu", **keys).load()


def judge(seen, **keys):
    result = optics(**keys).inspect(seen)
    return result.verdict(OpticsSettings().min_coverage), result.reason


@pytest.mark.parametrize("method", METHODS)
def test_sites_are_measured_to_a_fraction_of_a_pixel_and_in_millimetres(method):
    result = optics(method=method, pixel_size_mm=0.1).inspect(shot(PAIR))
    assert len(result.findings) == 2
    for finding, (x, y, diameter, strength) in zip(result.findings, PAIR[::-1], strict=True):
        measures = finding.measures
        assert (finding.label, measures["polarity"]) == ("damage_site", "bright" if strength > 0 else "dark")
        assert (measures["x_px"], measures["y_px"]) == pytest.approx((x, y), abs=0.4)
        assert measures["diameter_mm"] == pytest.approx(diameter / 10, rel=0.05)
        assert measures["area_mm2"] == pytest.approx(np.pi * diameter**2 / 400, rel=0.1)
        assert measures["snr"] == pytest.approx(8, rel=0.3)
    mask = result.images["mask"]()
    assert mask[101, 90] == mask[200, 221] == 255
    assert np.count_nonzero(mask) == pytest.approx(np.pi * (7**2 + 10**2), rel=0.15)


def test_most_faint_sites_and_nearly_all_obvious_ones_are_found():
    scenes = islice(OpticsScene(family="benchmark").examples(7), 30)
    figures = EVALUATOR.figures(
        [Outcome(truths=t, findings=optics().inspect(f).findings, rank=0) for f, t in scenes]
    )
    assert figures["recall_obvious_site"] >= 0.95
    assert figures["recall_faint_site"] >= 0.8
    assert figures["false_findings_per_frame"] <= 0.25


@pytest.mark.parametrize(("polarity", "site"), [("dark", PAIR[0]), ("bright", PAIR[1])])
def test_polarity_keeps_one_kind_of_site(polarity, site):
    assert centres(optics(polarity=polarity).inspect(shot(PAIR)).findings) == [pytest.approx(site[:2], abs=1)]


@pytest.mark.parametrize(
    ("keys", "fails"),
    [({"max_diameter": 17}, [True, False]), ({"max_diameter": 2.5, "pixel_size_mm": 0.1}, [False, False])],
)
def test_only_a_site_above_max_diameter_fails(keys, fails):
    assert [finding.fails for finding in optics(**keys).inspect(shot(PAIR)).findings] == fails


def test_the_aperture_is_inspected_to_its_edge_and_no_further():
    image = picture([(52, 160, 14, -7), (160, 267, 14, 7)], margin=40)
    image[150:160, 300:310] += 0.05
    found = centres(optics().inspect(frame(image)).findings)
    assert found == [pytest.approx((52, 160), abs=2), pytest.approx((160, 267), abs=2)]


def test_a_sound_optic_passes_with_hot_pixels_and_a_dead_column():
    image = picture(margin=40)
    image[60:280:37, 50:280:41], image[:, 171] = 1, 0
    assert judge(frame(image)) == ("pass", None)


def test_the_storage_of_a_scene_does_not_change_its_findings():
    counts = np.rint(picture(PAIR, margin=30) * 255).astype(np.uint8)
    wide = counts.astype(np.uint16)
    forms = [
        (wide * 16, 4095),
        (wide * 16, 65535),
        (wide * 257, 65535),
        (np.dstack([counts] * 3), 255),
        (counts / 255, 1),
    ]
    expected = optics().inspect(Frame(pixels=counts, full_scale=255)).findings
    assert len(expected) == 2
    for pixels, full_scale in forms:
        found = optics().inspect(Frame(pixels=pixels, full_scale=full_scale)).findings
        assert [f.box for f in found] == [f.box for f in expected]
        assert [f.measures for f in found] == [pytest.approx(f.measures, abs=0.11) for f in expected]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (picture(level=0, noise=0.003), "no_beam"),
        (np.zeros((99, 99)), "no_beam"),
        (np.full((99, 99), 0.5), "no_beam"),
        (np.ones((99, 99)), "saturated"),
        (picture(PAIR, level=1.02, noise=0.05, margin=40), "saturated"),
        (picture(size=(9, 400)), "too_small"),
    ],
)
def test_a_frame_that_cannot_be_judged_says_why(image, reason, method):
    assert judge(frame(image), method=method) == ("not_inspectable", reason)


def test_twelve_bits_in_a_sixteen_bit_file_saturate_at_4095():
    pixels = shot(level=1.2, margin=40).pixels
    assert judge(Frame(pixels=pixels, full_scale=65535)) == ("not_inspectable", "saturated")


def test_a_saturated_part_lowers_coverage_and_the_rest_is_still_inspected():
    image = picture(PAIR[:1])
    image[:, 240:] = 1
    result = optics().inspect(frame(image))
    assert (result.coverage, result.reason, result.unjudged) == (0.75, "saturated", [(240, 0, 80, 320)])
    assert len(result.findings) == 1


@pytest.mark.parametrize("level", [0, 0.03, 0.15])
@pytest.mark.parametrize("diameter", [5, 20, 60])
def test_a_saturated_site_on_a_dark_field_fails_with_full_coverage(diameter, level):
    result = optics().inspect(shot([(150, 170, diameter, 600)], level=level, noise=0.002))
    assert [f.measures["diameter_px"] for f in result.findings] == [pytest.approx(diameter, abs=1.5)]
    assert result.coverage == 1


@pytest.mark.parametrize(("level", "strength"), [(0.4, -22), (0.12, 40)])
@pytest.mark.parametrize("diameter", [80, 130, 220])
def test_a_site_far_larger_than_usual_is_one_finding(diameter, level, strength):
    seen = shot([(400, 380, diameter, strength)], size=(800, 800), level=level, margin=40)
    found = optics(polarity="dark" if strength < 0 else "bright").inspect(seen).findings
    assert [f.measures["diameter_px"] for f in found] == [pytest.approx(diameter, rel=0.05)]


@pytest.mark.parametrize("width", [130, 200, 300])
def test_a_gaussian_beam_is_no_site_and_hides_none(width):
    ys, xs = np.mgrid[-300:300, -300:300]
    beam = np.exp2(-((2 * np.hypot(xs, ys) / width) ** 2))
    image = beam * picture([(320, 290, 12, -10)], size=(600, 600)) + picture(
        size=(600, 600), level=0, noise=0
    )
    assert centres(optics().inspect(frame(image)).findings) == [pytest.approx((320, 290), abs=1)]


def test_a_lone_large_spot_needs_the_polarity():
    seen = shot([(200, 200, 110, 200)], size=(400, 400), level=0, noise=0.002)
    assert [judge(seen, polarity=polarity) for polarity in ("dark", "bright", "both")] == [
        ("pass", None),
        ("fail", None),
        ("not_inspectable", "polarity_unknown"),
    ]


def test_a_frame_larger_than_the_network_takes_has_each_of_thousands_of_sites_once():
    cell = picture([(x, y, 8, -9) for x in range(20, 320, 40) for y in range(20, 320, 40)])
    found = optics().inspect(frame(np.tile(cell, (5, 7)))).findings
    assert len(found) == 64 * 35
    assert np.abs(np.array(centres(found)) % 40 - 20).max() < 1


def test_a_frame_with_more_sites_than_are_measured_cannot_pass(monkeypatch):
    monkeypatch.setattr(inspection, "MAX_SITES", 1)
    assert judge(shot(PAIR), max_diameter=50) == ("not_inspectable", "too_many_sites")


@given(
    pixels=arrays.arrays(
        st.sampled_from([np.uint8, np.uint16, np.int16, np.float32, np.float64]),
        st.tuples(st.integers(1, 90), st.integers(30, 90)),
    ),
    zoom=st.sampled_from([1, 5]),
    method=st.sampled_from(METHODS),
)
def test_any_array_gets_an_answer_within_the_frame(pixels, zoom, method):
    pixels = pixels.repeat(zoom, 0).repeat(zoom, 1)
    result = optics(method=method).inspect(Frame(pixels=pixels, full_scale=255))
    assert 0 <= result.coverage <= 1
    assert result.coverage == 1 or result.reason
    for x, y, width, height in [*result.unjudged, *(finding.box for finding in result.findings)]:
        assert 0 <= x < x + width <= pixels.shape[1] and 0 <= y < y + height <= pixels.shape[0]


@pytest.mark.realdata
def test_real_beams_have_hardly_any_dark_site(data):
    paths = sorted((data / "laser-beam-frames/images").iterdir())
    frames = [Sample(path=path, truths=(), group="", split=None).frame() for path in paths]
    assert sum(len(optics(polarity="dark").inspect(seen).findings) for seen in frames) <= len(frames)
