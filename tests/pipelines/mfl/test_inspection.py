import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from inspectd.frame import Frame
from inspectd.pipelines.inference.runner import ModelError
from inspectd.pipelines.mfl import SHIPPED, MflSettings, colours
from inspectd.pipelines.mfl.leakage import leakage
from tests.pipelines.mfl.pipes import inspect, near, pipe, places

DEFECTS = [(80, 20), (300, 45)]


def test_sound_pipe_passes_whole():
    seen = inspect(pipe(2000))
    assert (seen.verdict(0.9), seen.coverage, seen.findings) == ("pass", 1, [])


@given(st.sampled_from([-1, 1]), st.floats(-4, 3), st.integers(0, 99))
@settings(max_examples=12)
def test_neither_sign_nor_gain_nor_offsets_move_a_finding(sign, exponent, seed):
    gain = sign * 10**exponent
    seen = inspect(pipe(defects=DEFECTS, welds=[190], seed=seed) * gain)
    assert near(places(seen), DEFECTS) and near(places(seen, "girth_weld"), [190])
    assert [f.measures["peak_counts"] for f in seen.findings if f.fails] == pytest.approx(
        [30 * gain] * 2, 0.15
    )


def test_a_known_sign_passes_spots_of_the_other():
    run = pipe(defects=DEFECTS)
    assert [len(inspect(run, metal_loss_reads=reads).findings) for reads in ("high", "low")] == [2, 0]


def test_a_defect_is_sized_at_half_its_peak():
    (finding,) = inspect(pipe(defects=[(200, 16, 13, 7)]), mm_per_sample=2, diameter_mm=200).findings
    expected = {"chainage_m": 0.4, "clock_h": 3, "length_mm": 26, "width_deg": 39.4, "width_mm": 68.7}
    assert {key: finding.measures[key] for key in expected} == pytest.approx(expected, 0.08)


def test_the_clock_follows_the_tool():
    (finding,) = inspect(pipe(defects=[(200, 16)]), first_sensor_clock_h=1, clockwise=False).findings
    assert finding.measures["clock_h"] == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("sensor", [62, 63, 63.5, 0, 1])
def test_a_defect_across_twelve_o_clock_is_one_of_its_full_width(sensor):
    (finding,) = inspect(pipe(defects=[(200, sensor, 9, 7)])).findings
    assert abs((finding.measures["clock_h"] - sensor / 64 * 12 + 6) % 12 - 6) < 0.15
    assert finding.measures["width_deg"] == pytest.approx(39, abs=6)
    assert finding.box[1] >= 0 and finding.box[1] + finding.box[3] <= 64


@pytest.mark.parametrize("size", [(3, 2), (17, 2), (30, 12), (90, 16), (200, 12)])
def test_small_and_large_defects_are_one_finding(size):
    assert near(places(inspect(pipe(2000, [(900, 30, *size)]))), [(900, 30)], within=8)


@pytest.mark.parametrize("pitch", [200, -200])
def test_each_pass_of_a_spiral_weld_is_reported_and_harmless(pitch):
    seen = inspect(pipe(800, pitch=pitch))
    passes = [f.measures["along_px"] for f in seen.findings if f.box[3] > 32]
    assert near(passes, [100, 300, 500, 700], within=8)
    assert {f.label for f in seen.findings} == {"spiral_weld"} and seen.verdict(0.9) == "pass"


@pytest.mark.parametrize("reading", [0, np.nan, np.inf, 1010, 4095, -9999])
@pytest.mark.parametrize("samples", [np.s_[:], np.s_[::2], np.s_[100:300]])
def test_dead_sensors_lower_the_coverage_and_are_no_defects(reading, samples):
    run = pipe(defects=DEFECTS)
    run[28:36] += 1100 - run[28:36].mean(1, keepdims=True)
    run[28:36, samples] = reading
    seen = inspect(run)
    assert near(places(seen), DEFECTS) and len(seen.findings) == 2
    assert seen.coverage == pytest.approx(1 - 8 / 64 * (0.5 if samples.start else 1), abs=0.01)
    assert seen.reason == "dead_sensors" and seen.unjudged[0][1::2] == (28, 8)


def test_the_rounding_of_a_quiet_tool_is_no_defect():
    seen = inspect((pipe(defects=DEFECTS) / 5).round())
    assert near(places(seen), DEFECTS) and seen.coverage > 0.9


def test_a_groove_half_way_round_does_not_pass_as_a_girth_weld():
    assert [f.label for f in inspect(pipe(defects=[(200, 30, 8, 30)])).findings] == ["defect"]


def test_corrosion_is_not_taken_for_the_sensors_noise():
    rough = pipe(defects=[(200, 50)])
    rough[:48] += 40 * cv2.GaussianBlur(np.random.default_rng(1).normal(size=(48, 400)), (0, 0), 1.3)
    assert leakage(Frame(pixels=rough, full_scale=255)).unit == pytest.approx(1, abs=0.1)


def test_a_strong_pit_scores_above_a_weaker_one_in_the_same_corrosion():
    rough = pipe() + 50 * cv2.GaussianBlur(np.random.default_rng(1).normal(size=(64, 400)), (0, 0), 1.3)
    for along, gain in ((100, 4), (300, 12)):
        rough += gain * (pipe(defects=[(along, 20)]) - pipe())
    weaker, stronger = inspect(rough).findings
    assert weaker.score < 0.99 < stronger.score


def test_two_false_readings_in_a_row_are_no_defect():
    run = pipe()
    run[4:8, 200:202] += (70, 95)
    assert not inspect(run).findings


def test_spikes_are_no_defects():
    run = pipe()
    run[10:13, 50] += 200
    run[40, 250] -= 90
    assert inspect(run).findings == []


def test_a_clipped_defect_is_still_found():
    run = pipe(defects=[(200, 30, 14, 8)])
    run = (run - np.median(run, 1, keepdims=True)).clip(max=15)
    assert near(places(inspect(run)), [(200, 30)])


def test_a_stretch_past_the_end_of_the_scale_is_not_judged():
    run = pipe(1000)
    run = run - np.median(run, 1, keepdims=True) + 200 * np.sin(np.linspace(0, np.pi, 1000))
    seen = inspect(run.clip(max=170))
    assert (seen.verdict(0.9), seen.reason) == ("not_inspectable", "saturated")


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (np.zeros((64, 200), np.uint8), "dead_sensors"),
        (np.full((64, 200), np.nan, np.float32), "dead_sensors"),
        (pipe(sensors=4), "too_few_sensors"),
        (pipe(9), "too_short"),
        (pipe(400, [(200, 9)]).T, "transposed"),
        (np.random.default_rng(0).integers(0, 256, (64, 200, 3), np.uint8), "unknown_colours"),
    ],
)
def test_what_is_no_record_is_not_called_good(pixels, reason):
    seen = inspect(pixels)
    assert (seen.verdict(0.01), seen.reason) == ("not_inspectable", reason)


def levels(run):
    return (128 + 2.5 * (run - np.median(run, 1, keepdims=True))).round().astype(np.uint8)


@pytest.mark.parametrize("name", ["JET", "TURBO", "VIRIDIS", "HOT", "DEEPGREEN", "COOL"])
def test_known_and_unknown_colour_maps_are_inverted(name):
    grey = levels(pipe(defects=DEFECTS, welds=[190]))
    rgb = cv2.applyColorMap(grey, getattr(cv2, f"COLORMAP_{name}"))[..., ::-1].copy()
    assert abs(np.corrcoef(colours.levels(rgb).ravel(), grey.ravel())[0, 1]) > 0.98
    assert near(places(inspect(rgb)), DEFECTS)


def test_an_enlarged_picture_with_blank_channels_gives_the_same_places():
    rgb = cv2.applyColorMap(levels(pipe(defects=DEFECTS)), cv2.COLORMAP_JET)[..., ::-1].copy()
    rgb[30:34] = 0
    seen = inspect(cv2.resize(rgb, (800, 400), interpolation=cv2.INTER_NEAREST))
    assert near(places(seen), [(160, 20), (600, 45)], within=2)
    assert seen.coverage == pytest.approx(60 / 64)
    assert seen.images["leakage"]().shape == (400, 800)


def test_the_blotches_of_a_jpeg_are_no_defects():
    for seed in range(3):
        coloured = cv2.applyColorMap(levels(pipe(2500, seed=seed)), cv2.COLORMAP_JET)
        saved = cv2.imencode(".jpg", coloured, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        assert not places(inspect(cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB)))


def test_a_jpeg_of_a_pseudo_colour_image_is_read():
    bgr = cv2.applyColorMap(levels(pipe(defects=DEFECTS)), cv2.COLORMAP_JET)
    lossy = cv2.imdecode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])[1], cv2.IMREAD_COLOR_RGB)
    assert near(places(inspect(lossy)), DEFECTS)


@given(
    arrays(
        st.sampled_from([np.uint8, np.int16, np.float32]),
        st.tuples(st.integers(1, 40), st.integers(1, 300)),
    )
)
@example(np.where(np.eye(8, 16), 0, 1e-45).astype(np.float32))
def test_any_array_gives_boxes_within_it(pixels):
    seen = inspect(pixels)
    assert 0 <= seen.coverage <= 1
    for x, y, width, height in (finding.box for finding in seen.findings):
        assert 0 <= x < x + width <= pixels.shape[1] and 0 <= y < y + height <= len(pixels)


def test_the_published_method_tells_its_four_classes():
    runs = pipe(160), pipe(160, [(80, 20, 12, 6)]), pipe(160, welds=[70]), pipe(160, pitch=150)
    seen = [inspect(run, method="entropy-cnn") for run in runs]
    assert [[f.label for f in s.findings] for s in seen] == [[], ["defect"], ["girth_weld"], ["spiral_weld"]]
    assert near(places(seen[1]), [(80, 20)])


def test_a_model_of_the_other_method_is_refused_by_name():
    with pytest.raises(ModelError, match='method = "entropy-cnn"'):
        MflSettings(model=SHIPPED["entropy-cnn"], device="cpu").load()
