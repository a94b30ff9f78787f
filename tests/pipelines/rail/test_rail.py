import itertools
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.drivers.simulator.rail import RailScene
from inspectd.frame import Frame
from inspectd.pipelines.evaluation import lies_on
from inspectd.pipelines.rail import RailSettings

RUN = list(itertools.islice(RailScene(defects_per_m=0).frames(1), 56))
SOUND = next(frame.pixels for frame, truths in RUN if not truths)
HEAD = slice(400, 560)
PIT = (460, 290, 40, 28)
PITTED = cv2.ellipse(SOUND.copy(), (480, 304), (17, 11), 20, 0, 360, 25, -1, cv2.LINE_AA)
NOISE = np.random.default_rng(0).normal(0, 1, SOUND.shape)


def verdict(inspection):
    return inspection.verdict(RailSettings().min_coverage)


def changed(pixels, where, values):
    pixels = pixels.copy()
    pixels[where] = values
    return pixels


def test_sound_track_passes_with_its_joints_and_dirt_reported(inspect):
    inspections = [inspect(frame.pixels) for frame, _ in RUN]
    assert {(verdict(inspection), inspection.coverage) for inspection in inspections} == {("pass", 1)}
    longer = itertools.islice(RailScene(defects_per_m=0).frames(1), 700)
    marked = [(truths, inspect(frame.pixels)) for frame, truths in longer if truths]
    assert {verdict(inspection) for _, inspection in marked} == {"pass"}
    for label in ("joint", "dirt"):
        shown = [inspection for truths, inspection in marked if label in {truth.label for truth in truths}]
        named = [label in {finding.label for finding in inspection.findings} for inspection in shown]
        assert len(named) >= 5 and np.mean(named) >= 0.7, (label, named)


def test_a_pit_fails_the_frame_and_the_head_is_outlined(inspect):
    inspection = inspect(PITTED)
    (finding,) = inspection.findings
    assert (verdict(inspection), finding.label) == ("fail", "defect")
    assert lies_on(finding.box, PIT)
    assert np.allclose(inspection.outline, [(400, 0), (560, 0), (560, 720), (400, 720)], atol=8)


@pytest.mark.parametrize("degrees", [-12, -3, 7, 84, 90, 101, 180])
def test_the_rail_may_lie_either_way_or_askew(inspect, degrees):
    turn = cv2.getRotationMatrix2D((480, 360), degrees, 1) - [[0, 0, 200], [0, 0, 80]]
    inspection = inspect(cv2.warpAffine(PITTED, turn, (560, 560), borderMode=cv2.BORDER_REFLECT))
    ((x, y, width, height),) = (finding.box for finding in inspection.findings)
    assert inspection.coverage == 1
    assert (x + width / 2, y + height / 2) == pytest.approx(turn @ (480, 304, 1), abs=8)


@pytest.mark.parametrize("sideways", [False, True])
def test_a_picture_of_the_head_alone_is_taken_whole(inspect, sideways):
    strip = PITTED[:, HEAD].T if sideways else PITTED[:, HEAD]
    inspection = inspect(strip)
    assert verdict(inspection) == "fail"
    assert np.ptp(inspection.outline, axis=0).tolist() == list(strip.shape[::-1])


def test_head_only_takes_a_crop_that_is_too_short_to_search(inspect):
    crop = PITTED[230:390, HEAD]
    assert inspect(crop).reason == "no_rail"
    assert verdict(RailSettings(head_only=True).load().inspect(Frame(pixels=crop, full_scale=255))) == "fail"


@pytest.mark.parametrize(
    ("pixels", "full_scale"),
    [
        (PITTED.astype("u2") << 4, 4095),
        (np.round(PITTED * (4095 / 255)).astype("u2"), 4095),
        (PITTED.astype("u2") << 8, 65535),
        (PITTED.astype("u2") * 257, 65535),
        (PITTED / np.float32(255), 1.0),
        (np.dstack([PITTED] * 3), 255),
        (np.asfortranarray(PITTED), 255),
    ],
)
def test_the_pixel_format_does_not_change_the_findings(inspect, pixels, full_scale):
    assert inspect(pixels, full_scale).findings == inspect(PITTED).findings


@pytest.mark.parametrize("gain", [0.2, 0.5, 1.3])
def test_exposure_does_not_change_the_verdict(inspect, gain):
    verdicts = [verdict(inspect(cv2.convertScaleAbs(pixels, alpha=gain))) for pixels in (SOUND, PITTED)]
    assert verdicts == ["pass", "fail"]


UNJUDGEABLE = {
    "blank": (np.full_like(SOUND, 120), "no_rail"),
    "noise": (120 + 30 * NOISE, "no_rail"),
    "strip of noise": (120 + 10 * NOISE[:, :100], "no_rail"),
    "lens cap": (3 + NOISE, "too_dark"),
    "ballast": (np.hstack([SOUND[:, :290], SOUND[:, -290:]]), "no_rail"),
    "one sleeper": (SOUND[:430, :300], "no_rail"),
    "a disc": (cv2.circle(20 + 3 * NOISE, (480, 360), 200, 200, -1), "no_rail"),
    "two rails": (np.hstack([SOUND, SOUND]), "no_single_rail"),
    "half a head": (SOUND[:, 470:], "rail_cut_off"),
    "lamp off": (PITTED * 0.04, "too_dark"),
    "white": (np.full_like(SOUND, 255), "saturated"),
    "glare": (changed(PITTED, np.s_[:, HEAD], 255), "saturated"),
    "overexposed": (SOUND * 8.0, "saturated"),
    "out of focus": (cv2.GaussianBlur(PITTED, (0, 0), 7), "blurred"),
    "out of focus and noisy": (cv2.GaussianBlur(PITTED, (0, 0), 10) + 2 * NOISE, "blurred"),
    "smeared": (cv2.blur(PITTED, (1, 60)), "blurred"),
    "a few pixels": (SOUND[:9, :9], "too_small"),
    "a shot": (np.stack([SOUND[:50, :50]] * 20), "not_an_image"),
}


@pytest.mark.parametrize("case", UNJUDGEABLE)
def test_what_cannot_be_judged_is_not_inspectable_with_its_reason(inspect, case):
    pixels, reason = UNJUDGEABLE[case]
    inspection = inspect(pixels.clip(0, 255).astype(np.uint8))
    assert (verdict(inspection), inspection.reason) == ("not_inspectable", reason)


@pytest.mark.parametrize(("cover", "reason"), [(3, "too_dark"), (255, "saturated"), (100, "obscured")])
def test_a_hidden_stretch_lowers_coverage_and_a_defect_beyond_it_still_fails(inspect, cover, reason):
    inspection = inspect(changed(SOUND, np.s_[480:], cover))
    assert (verdict(inspection), inspection.reason) == ("not_inspectable", reason)
    assert inspection.coverage == pytest.approx(2 / 3, abs=0.05)
    ((_, top, _, height),) = inspection.unjudged
    assert (top, top + height) == pytest.approx((480, 720), abs=30)
    assert verdict(inspect(changed(PITTED, np.s_[480:], cover))) == "fail"


def test_threads_get_the_same_findings(inspect):
    with ThreadPoolExecutor(4) as pool:
        assert all(other.findings == inspect(PITTED).findings for other in pool.map(inspect, [PITTED] * 12))


@given(st.integers(1, 400), st.integers(1, 400), st.booleans(), st.booleans())
def test_any_size_gives_a_result_within_the_frame(height, width, crop, head_only):
    pixels = PITTED[:height, 390 : 390 + width] if crop else cv2.resize(PITTED, (width, height))
    pipeline = RailSettings(head_only=head_only, device="cpu").load()
    inspection = pipeline.inspect(Frame(pixels=pixels, full_scale=255))
    assert inspection.coverage == 1 or inspection.reason
    for x, y, across, down in [*(finding.box for finding in inspection.findings), *inspection.unjudged]:
        assert pixels[y : y + down, x : x + across].shape == (down, across)
