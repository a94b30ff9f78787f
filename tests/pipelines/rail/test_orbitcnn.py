import itertools
from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inspectd import dataset
from inspectd.drivers.simulator.rail import RailScene
from inspectd.frame import Frame
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.runner import ModelError, Runner
from inspectd.pipelines.rail import SHIPPED, RailSettings
from inspectd.pipelines.rail.head import Head, find_head
from inspectd.pipelines.rail.labels import EVALUATOR
from inspectd.pipelines.rail.orbitcnn import front_end, location, recognition
from inspectd.pipelines.rail.orbitcnn.classification import piece_scores, spans
from inspectd.pipelines.rail.training import RailTraining
from inspectd.pipelines.rail.training.inception import Network
from inspectd.pipelines.rail.training.orbitcnn import Design, RecallLoss, best_threshold, shortfall
from inspectd.pipelines.training.export import export
from tests.pipelines.rail.test_rail import HEAD, NOISE, PITTED, SOUND, UNJUDGEABLE, changed, verdict

SETTINGS = RailSettings(method="orbitcnn", device="cpu")


def frame(pixels, full_scale=255):
    return Frame(pixels=pixels, full_scale=full_scale)


@pytest.fixture(scope="module")
def classify():
    pipeline = SETTINGS.load()
    return lambda *picture: pipeline.inspect(frame(*picture))


def test_sound_rail_passes_and_a_pit_fails_the_whole_located_rail(classify):
    assert verdict(classify(SOUND)) == "pass"
    inspection = classify(PITTED)
    (finding,) = inspection.findings
    assert (verdict(inspection), finding.label) == ("fail", "defect")
    assert finding.box == pytest.approx((400, 0, 160, 720), abs=6)
    assert finding.measures["width_mm"] == pytest.approx(72, abs=2)
    assert np.allclose(inspection.outline, [(400, 0), (560, 0), (560, 720), (400, 720)], atol=6)
    assert inspection.images["strip"]().shape[1] == 96


def test_a_deep_colour_frame_and_a_picture_of_the_head_alone_are_classified(classify):
    assert classify(np.dstack([PITTED] * 3).astype("u2") << 4, 4095).findings == classify(PITTED).findings
    assert [verdict(classify(pixels[:, HEAD])) for pixels in (SOUND, PITTED)] == ["pass", "fail"]


@pytest.mark.parametrize("degrees", [-12, 0, 4, 90, 97])
def test_the_published_steps_locate_a_rail_that_lies_either_way_or_askew(degrees):
    turn = cv2.getRotationMatrix2D((480, 360), degrees, 1) - [[0, 0, 180], [0, 0, 80]]
    head = front_end.published_head(frame(cv2.warpAffine(SOUND, turn, (600, 560))))
    corners = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]) @ head.to_frame().T
    columns = np.c_[corners, np.ones(4)] @ cv2.invertAffineTransform(turn)[0]
    assert sorted(columns) == pytest.approx([400, 400, 560, 560], abs=6)


def test_the_published_steps_find_no_rail_in_a_blank_or_in_noise():
    for pixels in (np.full_like(SOUND, 120), (120 + 20 * NOISE).astype(np.uint8)):
        assert front_end.published_head(frame(pixels)) is None


def test_a_short_edge_falls_to_its_sum_and_a_broken_one_to_its_deviation():
    edges = np.zeros((4, 100), np.uint8)
    edges[0, :20] = edges[1, ::2] = edges[2, :97] = edges[3] = 255
    assert location.rows_by_sum(edges).tolist() == [1, 2, 3]
    assert location.rows_by_deviation(edges, np.array([1, 2])).tolist() == [2]


@pytest.mark.parametrize("case", UNJUDGEABLE)
def test_what_the_default_cannot_judge_is_not_inspectable_here_either(classify, case):
    pixels, reason = UNJUDGEABLE[case]
    inspection = classify(pixels.clip(0, 255).astype(np.uint8))
    assert verdict(inspection) == "not_inspectable"
    assert inspection.reason in (reason, "rail_not_located")


def test_a_rail_of_which_only_the_running_band_is_located_does_not_pass(classify):
    pixels = changed(SOUND // 20, np.s_[:, HEAD], SOUND[:, HEAD] // 4)
    inspection = classify(changed(pixels, np.s_[:, 460:500], SOUND[:, 460:500]))
    assert (verdict(inspection), inspection.reason) == ("not_inspectable", "rail_not_located")


def test_a_shadow_lowers_coverage_and_a_defect_beyond_it_still_fails(classify):
    inspection = classify(changed(SOUND, np.s_[520:], 3))
    assert (verdict(inspection), inspection.reason) == ("not_inspectable", "too_dark")
    assert verdict(classify(changed(PITTED, np.s_[520:], 3))) == "fail"


@given(st.integers(16, 200), st.integers(16, 200))
def test_any_size_gives_a_head_of_some_width_or_none(height, width):
    head = front_end.published_head(frame(cv2.resize(PITTED, (width, height))))
    assert head is None or 0 < head.width <= 2 * max(height, width)


@given(st.integers(1, 5000), st.integers(32, 1024))
def test_the_pieces_overlap_and_leave_no_row_out(rows, length):
    pieces = spans(rows, length)
    assert (pieces[0][0], pieces[-1][1]) == (0, rows)
    assert all(end - start >= length // 3 for (_, end), (start, _) in itertools.pairwise(pieces))


def test_the_detectors_model_is_refused():
    with pytest.raises(ModelError, match="not for `rail-orbitcnn`"):
        RailSettings(method="orbitcnn", model=SHIPPED).load()


def test_omega_makes_a_miss_cost_more_than_a_false_alarm():
    labels = torch.tensor([1, 0]).repeat(100)
    assert shortfall(labels.float(), labels, 3) == 0
    # The first has P = 1 and R = 0.5, and the second the reverse.
    missing, alarming = labels * 0.5, torch.ones(200)
    assert [shortfall(c, labels, 1) for c in (missing, alarming)] == pytest.approx([1 / 3] * 2, abs=0.01)
    assert [shortfall(c, labels, 3) for c in (missing, alarming)] == pytest.approx([9 / 19, 1 / 11], abs=0.01)

    def push_towards_defect(omega):
        logits = torch.zeros(200, 2, requires_grad=True)
        RecallLoss(omega)(logits, labels).backward()
        return -logits.grad[:, 1].sum()

    assert push_towards_defect(3) > push_towards_defect(1)


def test_the_threshold_parts_the_scores_despite_a_stray_one():
    assert 0.6 < best_threshold([0.95] * 10 + [0.1], [0.4] * 10 + [0.99]) < 0.9


def test_train_writes_a_model_of_the_size_asked_for_that_the_pipeline_runs(tmp_path):
    examples = itertools.islice(RailScene(width=320, height=320).examples(0), 20)
    dataset.write(tmp_path / "set", ((picture, truths, "train") for picture, truths in examples))
    design, out = Design(width=0.01, across_px=32, along_px=48), tmp_path / "own.onnx"
    settings = RailTraining(method="orbitcnn", orbitcnn=design, steps=2, batch=4, validation=0.5, threads=1)
    figures = settings.train([dataset.read(tmp_path / "set")], out)
    info = Runner(out, "cpu").info
    assert (info.heights, info.widths, info.thresholds[1]) == ((48,), (32,), figures["threshold"])
    assert RailSettings(method="orbitcnn", model=out).load().inspect(frame(SOUND)).coverage == 1


@pytest.mark.realdata  # For its time alone.
def test_the_published_size_builds_exports_and_runs(tmp_path):
    design, out = Design(width=1, across_px=720, along_px=960), tmp_path / "published.onnx"
    network = Network(design.info, design.width)
    assert network.features[-1].channels == 2048
    strip = cv2.resize(PITTED[:, HEAD], (720, 960))
    export(network, design.info, np.stack([strip, strip])[None], out)
    (score,) = piece_scores(Classifier(Runner(out, "cpu")), strip)
    assert 0 <= score <= 1


def literal_steps(picture, check):
    """Whether the rail is recognised, and whether it is located, with none of the departures."""
    pixels = cv2.resize(picture.pixels, (512, 512), interpolation=cv2.INTER_AREA)
    pixels = pixels if pixels.ndim == 2 else pixels[..., 0]
    region = recognition.match_template(pixels)._replace(slope=0)
    window = region.cut(pixels)
    slope = recognition.hough_slope(recognition.morphological_gradient(recognition.segment(window, window)))
    window = np.ascontiguousarray(region.cut(pixels, location.WINDOW).T)
    lines = location.fit_edges(location.canny(location.denoise(window)), sway=0, rim=1)
    step = picture.pixels.shape[1] / 512
    left, right = (
        (region.centre - len(window) / 2 + line.row) * step for line in lines or [location.Line(0, 0)] * 2
    )
    head = Head(sideways=False, left=left, width=right - left, length=check.length)
    return slope is not None, front_end.agrees(head, check)


@pytest.mark.realdata
@pytest.mark.parametrize(("name", "least"), [("rail400", 310), ("rail-frames", 3)])
def test_real_frames_need_the_departures(data, name, least):
    counts = Counter()
    for sample in dataset.read(data / name):
        picture = sample.frame()
        recognised, located = literal_steps(picture, find_head(picture))
        counts.update(
            literally_recognised=recognised,
            literally_located=located,
            literally_both=recognised and located,
            located=isinstance(front_end.checked_head(picture), Head),
        )
    print(name, dict(counts))
    assert counts["literally_both"] < least <= counts["located"]


@pytest.mark.realdata
def test_the_shipped_model_keeps_its_figures_on_rail400(data):
    samples = [sample for sample in dataset.read(data / "rail400") if sample.split == "test"]
    assert EVALUATOR.evaluate(SETTINGS, samples)["auc"] >= 0.8
