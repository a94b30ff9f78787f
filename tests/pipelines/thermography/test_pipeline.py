import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd import plugins
from inspectd.drivers.simulator.thermography.conduction import faces
from inspectd.errors import SettingsError
from inspectd.events import encode
from inspectd.pipelines.thermography import ThermographySettings
from tests.pipelines.thermography.plates import BOXES, WIDE, coupon, finds_exactly, shot, showing


def test_inserts_are_found_and_sized():
    inspection = ThermographySettings(mm_per_px=0.5).load().inspect(shot())
    assert inspection.coverage == 1
    for finding, box in zip(sorted(inspection.findings, key=lambda f: f.box), BOXES, strict=True):
        assert finding.label == "subsurface_defect"
        assert finding.box == pytest.approx(box, abs=4)
        assert finding.measures["area_mm2"] == pytest.approx(box[2] * box[3] / 4, rel=0.3)
        assert finding.measures["local_snr"] > 3
        assert "depth_mm" not in finding.measures


@pytest.mark.parametrize("method", ["detector", "mae", "ae", "pct"])
def test_every_method_finds_clear_inserts_and_passes_a_sound_plate(method):
    pipeline = ThermographySettings(method=method).load()
    assert finds_exactly(pipeline.inspect(shot()))
    sound = pipeline.inspect(shot(()))
    assert sound.verdict(0.9) == "pass"
    assert sound.images["enhanced"]().std() < 16


@pytest.mark.parametrize(
    "rig",
    [
        {"cold_frames": 0},
        {"cold_frames": 2, "hot_frames": 18, "fps": 10},
        {"hot_frames": 996, "fps": 400},
        {"pulse_s": 0.3},
        {"ceiling_k": 4},
        {"noise_k": 0},
        {"hold_frames": 3},
    ],
    ids=str,
)
def test_any_way_of_recording_gives_the_same_verdicts(pipeline, rig):
    assert finds_exactly(pipeline.inspect(showing(shot(**rig).pixels)))
    assert pipeline.inspect(showing(shot((), **rig).pixels)).verdict(0.9) == "pass"


def test_counts_kelvin_and_grey_give_the_same_findings(pipeline):
    counts = shot().pixels
    grey = np.rint((counts - counts.min()) / np.ptp(counts) * 255).astype(np.uint8)
    expected = sorted(finding.box for finding in pipeline.inspect(shot()).findings)
    for pixels in (counts / 100, (counts / 100 - 273.15).astype(np.float32), grey, counts * 1e-9):
        found = sorted(finding.box for finding in pipeline.inspect(showing(pixels)).findings)
        np.testing.assert_allclose(found, expected, atol=1)


@pytest.mark.parametrize("rate", [1e-3, 1e5])
def test_a_wrong_frame_rate_changes_nothing(pipeline, rate):
    frame = dataclasses.replace(shot(), times=shot().times * rate)
    assert pipeline.inspect(frame).findings == pipeline.inspect(shot()).findings


def test_an_insert_that_shows_cold_is_found(pipeline):
    assert finds_exactly(pipeline.inspect(shot(resistance_mm=0, capacity_mm=0.5)))


def test_a_very_large_defect_is_one_finding(pipeline):
    boxes = ((40, 30, 110, 90),)
    assert finds_exactly(pipeline.inspect(shot(boxes, (180, 230))), boxes)


def test_a_wide_weak_defect_is_found_under_a_fading_grain_and_loss_at_the_edges(pipeline):
    assert finds_exactly(pipeline.inspect(coupon()), [WIDE])
    assert pipeline.inspect(coupon(())).verdict(0.9) == "pass"


def test_a_stain_is_no_defect(pipeline):
    pixels = shot(()).pixels - 29500.0
    pixels[:, 30:44, 40:54] *= 0.75
    assert pipeline.inspect(showing(pixels)).verdict(0.9) == "pass"


@pytest.mark.parametrize("method", ["detector", "mae"])
@pytest.mark.parametrize("boxes", [BOXES, ()])
def test_dead_pixels_and_missing_samples_are_filled_in(method, boxes):
    rng = np.random.default_rng(1)
    pixels = shot(boxes).pixels.astype(np.float32)
    for value in (0, 65535, np.nan, np.inf):
        pixels[:, rng.random(pixels.shape[1:]) < 0.003] = value
    pixels[:, :, 50] = 0
    pixels[rng.random(pixels.shape) < 0.002] = pixels[20] = np.nan
    inspection = ThermographySettings(method=method).load().inspect(showing(pixels))
    assert finds_exactly(inspection, boxes)
    assert inspection.coverage > 0.99


@pytest.mark.parametrize(
    ("value", "reason"), [(29500, "not_heated"), (np.nan, "dead_pixels"), (65535, "saturated")]
)
def test_a_part_that_cannot_be_judged_lowers_coverage(pipeline, value, reason):
    pixels = shot(()).pixels.astype(np.float32)
    pixels[:, :, 70:] = value
    inspection = pipeline.inspect(showing(pixels))
    assert (inspection.verdict(0.9), inspection.reason) == ("not_inspectable", reason)
    assert inspection.coverage == pytest.approx(0.7, abs=0.02)
    assert inspection.unjudged == [pytest.approx((70, 0, 30, 80), abs=1)]


def test_a_plate_that_does_not_fill_the_view_is_outlined_and_judged_alone(pipeline):
    def framed(frame):
        pixels = np.random.default_rng(2).normal(29500, 6, (58, 130, 160))
        pixels[:, 20:100, 30:130] = frame.pixels
        return pipeline.inspect(showing(pixels))

    assert framed(shot(())).verdict(0.99) == "pass"
    inspection = framed(shot())
    assert finds_exactly(inspection, [(x + 30, y + 20, *sides) for x, y, *sides in BOXES])
    assert np.ptp(inspection.outline, axis=0) == pytest.approx((100, 80), abs=2)


def test_a_spot_of_light_is_not_taken_for_a_small_plate(pipeline):
    y, x = np.indices((80, 100))
    pixels = (shot(()).pixels - 29500.0) * np.exp(-((x - 50) ** 2 + (y - 40) ** 2) / 500)
    assert pipeline.inspect(showing(pixels)).coverage < 0.5


def test_a_region_of_interest_limits_the_search_and_keeps_the_frames_coordinates():
    inspection = ThermographySettings(roi=(45, 20, 55, 60)).load().inspect(shot())
    assert finds_exactly(inspection, BOXES[1:])
    assert inspection.images["enhanced"]()[52, 71] > 150
    assert ThermographySettings(roi=(45, 20, 56, 60)).load().inspect(shot()).reason == "roi_outside_frame"


@pytest.mark.parametrize("depth_mm", faces(3)[[5, 7, 9]].tolist())
def test_depth_is_estimated_when_the_diffusivity_is_set(depth_mm):
    inspection = ThermographySettings(diffusivity_mm2_s=0.42).load().inspect(shot(depth_mm=depth_mm))
    assert [f.measures["depth_mm"] for f in inspection.findings] == pytest.approx([depth_mm] * 2, rel=0.25)


def test_the_evidence_is_the_enhanced_image_and_then_the_cooling_plot(pipeline):
    enhanced, plot = (draw() for draw in pipeline.inspect(shot()).images.values())
    assert (enhanced.shape, enhanced.dtype, plot.dtype) == ((80, 100), np.uint8, np.uint8)
    assert enhanced[27, 25] > enhanced[65, 20] + 80
    assert np.count_nonzero((plot == (213, 60, 20)).all(2)) > 1000


def test_a_published_method_takes_no_model():
    with pytest.raises(SettingsError, match="takes no model"):
        plugins.pipeline_settings({"type": "thermography", "method": "mae", "model": "a.onnx"})


@settings(max_examples=60)
@given(
    start=st.integers(0, 12),
    frames=st.integers(0, 58),
    height=st.integers(12, 80),
    width=st.integers(12, 100),
    spoilt=st.tuples(st.slices(58), st.slices(80), st.slices(100)),
    value=st.sampled_from([0, 29500, 65535, -1e38, np.nan, np.inf]),
    method=st.sampled_from(["detector", "pct"]),
)
def test_no_stack_raises_and_findings_lie_in_the_frame(start, frames, height, width, spoilt, value, method):
    pixels = shot().pixels.astype(np.float32)
    pixels[spoilt] = value
    pipeline = ThermographySettings(method=method, diffusivity_mm2_s=0.4).load()
    inspection = pipeline.inspect(showing(pixels[start : start + frames, :height, :width]))
    assert inspection.coverage == 1 or (0 <= inspection.coverage < 1 and inspection.reason)
    assert encode(inspection.findings)
    assert all(draw().dtype == np.uint8 for draw in inspection.images.values())
    for x, y, across, down in (finding.box for finding in inspection.findings):
        assert 0 <= x < x + across <= width
        assert 0 <= y < y + down <= height
