import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.pipelines.inference.runner import ModelError
from tests.pipelines.user_model.models import blank, constant, echo, frame, loaded, written

KINDS = {"labels": ["good", "crack", "pit"], "harmless": ["good"]}
# Centre x, centre y, width, height and class scores in a 64×64 input. A 256×128 frame starts at row 16.
CANDIDATES = np.float32(
    [
        [20, 30, 8, 4, 0, 0.9, 0.1],
        [21, 30, 8, 4, 0, 0.6, 0.1],
        [20, 30, 8, 4, 0.95, 0, 0],
        [50, 40, 4, 4, 0, 0.1, 0.2],
        *[[0] * 7] * 6,
    ]
)
ENDS = np.float32([[16, 28, 24, 32, 0.95, 0], [16, 28, 24, 32, 0.9, 1], [0, 0, 0, 0, 0, 0]])


def seen(inspection):
    return [(f.label, f.score, f.box, f.fails) for f in inspection.findings]


@pytest.mark.parametrize(
    ("scores", "keys", "expected"),
    [
        ([0.7, 0.2, 0.1], KINDS, []),
        ([0.4, 0.25, 0.35], KINDS, [("pit", 0.6)]),
        ([0.7, 0.2, 0.1], KINDS | {"threshold": 0.25}, [("crack", 0.3)]),
        ([1000, 1000 + np.log(3), 0], KINDS | {"activation": "softmax"}, [("crack", 0.75)]),
        ([-2000, np.log(3)], {"labels": ["crack", "pit"], "activation": "sigmoid"}, [("pit", 0.75)]),
        ([0.3, 0.4], {"labels": ["crack", "pit"]}, []),
        ([0.8], {}, [("defect", 0.8)]),
    ],
)
def test_a_classifier_fails_a_frame_by_the_chance_of_any_defect(tmp_path, scores, keys, expected):
    inspection = loaded(constant(tmp_path, [scores]), task="classifier", **keys).inspect(blank(30, 20))
    assert seen(inspection) == [(label, score, (0, 0, 30, 20), True) for label, score in expected]
    assert inspection.verdict(0.9) == ("fail" if expected else "pass")


def test_a_classifier_says_which_of_several_harmless_labels_it_is(tmp_path):
    keys = KINDS | {"harmless": ["good", "pit"]}
    inspection = loaded(constant(tmp_path, [[0.2, 0.1, 0.7]]), task="classifier", **keys).inspect(blank())
    assert (seen(inspection), inspection.verdict(0.9)) == ([("pit", 0.7, (0, 0, 64, 64), False)], "pass")


@pytest.mark.parametrize(
    ("output", "others"),
    [
        (CANDIDATES.T[None], {}),
        (CANDIDATES[None], {}),
        (CANDIDATES.T[None] / np.float32([64] * 4 + [1] * 3)[:, None], {}),
        (np.insert(CANDIDATES, 4, 1, axis=1)[None], {}),
        (ENDS[None], {}),
        (np.pad(CANDIDATES.T, ((0, 2), (0, 9)))[None], {"masks": np.zeros((1, 2, 16, 16), np.float32)}),
    ],
    ids=["v8", "v8 in rows", "v8 in shares", "v5", "end-to-end", "v8 with masks"],
)
def test_each_yolo_layout_gives_the_same_boxes_in_the_frame(tmp_path, output, others):
    pipeline = loaded(constant(tmp_path, output, **others), task="detector", **KINDS)
    box = (64, 48, 32, 16)
    assert seen(pipeline.inspect(blank(256, 128))) == [("crack", 0.9, box, True), ("good", 0.95, box, False)]


def test_objectness_scales_a_yolov5_score(tmp_path):
    model = constant(tmp_path, [[[20, 30, 8, 4, 0.5, 0.8], [40, 30, 8, 4, 0.5, 0.4]]])
    with pytest.raises(ModelError, match='set boxes = "yolov5" or "end-to-end"'):
        loaded(model, task="detector")
    inspection = loaded(model, task="detector", boxes="yolov5").inspect(blank())
    assert seen(inspection) == [("defect", 0.4, (16, 28, 8, 4), True)]


def test_a_harmless_label_does_not_hide_a_defect_in_the_same_box(tmp_path):
    model = constant(tmp_path, [[[20, 30, 8, 4, 0.6, 0.1, 0.55], [40, 30, 8, 4, 0.6, 0.1, 0.2]]])
    inspection = loaded(model, task="detector", **KINDS).inspect(blank())
    assert seen(inspection) == [("pit", 0.55, (16, 28, 8, 4), True), ("good", 0.6, (36, 28, 8, 4), False)]


def test_labels_must_be_as_many_as_the_file_names(tmp_path):
    model = constant(tmp_path, np.zeros((1, 20, 7), "f"), metadata={"names": "{0: 'crack', 1: 'pit'}"})
    with pytest.raises(ModelError, match="`labels` has 3, but the file names 2: crack, pit"):
        loaded(model, task="detector", **KINDS)


def test_an_ultralytics_export_needs_no_keys(tmp_path):
    metadata = {"task": "detect", "names": "{0: 'crack', 1: 'pit'}", "imgsz": "[64, 128]", "end2end": "True"}
    inspection = loaded(constant(tmp_path, ENDS[None], "float[N,3,H,W]", metadata)).inspect(blank(256, 128))
    assert seen(inspection) == [("crack", 0.95, (32, 56, 16, 8), True), ("pit", 0.9, (32, 56, 16, 8), True)]


def test_a_detector_with_no_box_passes_and_one_in_the_padding_still_fails(tmp_path):
    keys = {"task": "detector", "boxes": "end-to-end"}
    assert loaded(constant(tmp_path, np.zeros((1, 0, 6), "f")), **keys).inspect(blank()).verdict(1) == "pass"
    inspection = loaded(constant(tmp_path, [[[4, 2, 12, 6, 0.5, 0]]]), **keys).inspect(blank(256, 128))
    assert seen(inspection) == [("defect", 0.5, (16, 0, 32, 1), True)]


@pytest.fixture(scope="module")
def mirrors(tmp_path_factory):
    model = echo(tmp_path_factory.mktemp("echo"), "float[1,1,96,128]")
    return [loaded(model, task="segmentation", resize=way) for way in ("stretch", "letterbox")]


@given(st.integers(40, 500), st.integers(40, 500), st.floats(0, 0.7), st.floats(0, 0.7))
def test_a_region_comes_back_where_it_lies_on_a_frame_of_any_shape(mirrors, width, height, across, down):
    box = x, y, w, h = int(across * width), int(down * height), int(0.3 * width), int(0.3 * height)
    pixels = np.zeros((height, width), np.uint8)
    pixels[y : y + h, x : x + w] = 255
    for pipeline in mirrors:
        (finding,) = pipeline.inspect(frame(pixels)).findings
        assert finding.box == pytest.approx(box, abs=1 + max(width / 128, height / 96))


CLASS_MAP = np.zeros((16, 16), np.int64)
CLASS_MAP[2:4, 3:6], CLASS_MAP[10, 10] = 1, 2
ONE_HOT = np.eye(3, dtype=np.float32)[CLASS_MAP]


@pytest.mark.parametrize(
    ("output", "keys"),
    [
        (CLASS_MAP[None], {}),
        (ONE_HOT[None], {}),
        (ONE_HOT.transpose(2, 0, 1)[None] * 30 - 9, {"activation": "softmax"}),
        (ONE_HOT.transpose(2, 0, 1)[None] * 60 - 30, {"activation": "sigmoid"}),
    ],
)
def test_a_segmentation_names_and_measures_each_region(tmp_path, output, keys):
    model = constant(tmp_path, output)
    inspection = loaded(model, task="segmentation", **KINDS, **keys).inspect(blank(160, 80))
    assert seen(inspection) == [("crack", 1, (30, 10, 30, 10), True), ("pit", 1, (100, 50, 10, 5), True)]
    assert [finding.measures["area_px"] for finding in inspection.findings] == [300, 50]
    assert inspection.images["map"]().shape == (16, 16, 3)
    larger = loaded(model, task="segmentation", min_area_px=51, **KINDS, **keys).inspect(blank(160, 80))
    assert [finding.label for finding in larger.findings] == ["crack"]


def test_an_anomaly_map_is_found_among_other_outputs_and_keeps_its_scale(tmp_path):
    model = constant(
        tmp_path, [40], mask=CLASS_MAP[None, None] > 0, heat=CLASS_MAP[None, None].astype("f") * 20
    )
    inspection = loaded(model, task="anomaly", threshold=25).inspect(blank(16, 16))
    assert seen(inspection) == [("defect", 40, (10, 10, 1, 1), True)]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        ((1, 3), {"task": "classifier", "activation": "softmax", **KINDS}),
        ((1, 3, 4, 4), {"task": "segmentation", "activation": "sigmoid", **KINDS}),
        ((1, 1, 4, 4), {"task": "anomaly", "threshold": 3}),
        ((1, 7, 20), {"task": "detector", **KINDS}),
    ],
)
def test_an_output_that_is_not_finite_never_passes(tmp_path, shape, keys, value):
    output = np.zeros(shape, np.float32)
    output.flat[0] = value
    inspection = loaded(constant(tmp_path, output), **keys).inspect(blank())
    assert (inspection.verdict(0.9), inspection.reason) == ("not_inspectable", "output_not_finite")


def test_logits_that_show_only_on_line_never_pass(tmp_path):
    graph = "(float[1,1,8,8] x) => (float[1,1,1,1] y) { m = GlobalAveragePool(x) y = Sub(m, w) }"
    pipeline = loaded(written(tmp_path, graph, w=np.float32([0.3])), task="classifier")
    assert pipeline.inspect(blank()).reason == "output_not_probabilities"


@pytest.mark.parametrize(
    ("output", "keys", "message"),
    [
        (
            [[0] * 1000],
            {"task": "classifier", **KINDS},
            "output of 1×3 floats, for the labels good.*`y` 1×1000",
        ),
        ([[2, -1, 0]], {"task": "classifier", **KINDS}, "runs from -1 to 2.*set its `activation`"),
        ([[0, 1]], {"task": "classifier", "labels": ["ok", "ng"]}, "which of ok, ng are `harmless`"),
        ([[0]], {"task": "classifier", "activation": "softmax"}, "always 1"),
        ([[0]], {"task": "classifier", "harmless": ["defect"]}, "no frame could fail"),
        ([[0]], {"task": "classifier", "harmless": ["defekt"]}, "did you mean `defect`"),
        ([[0]], {"task": "classifier", "threshold": 50}, "of 50 passes all"),
        ([[0]], {"task": "classifier", "output": "scores"}, "no output `scores`.*gives `y`"),
        (np.zeros((1, 84, 99), "f"), {"task": "detector", **KINDS}, r"1×7×N \(yolov8\).*`y` 1×84×99"),
        (np.zeros((1, 8, 99), "f"), {"task": "detector", **KINDS}, "expected an output"),
        ([[[0, 0, 9, 9, 0.9, 3]]], {"task": "detector", **KINDS}, "class 3, but `labels` names only 3"),
        (ONE_HOT[None], {"task": "segmentation"}, "1×1×H×W.*`y` 1×16×16×3"),
        (np.zeros((1, 1, 4, 4), "f"), {"task": "anomaly"}, "needs a `threshold`"),
    ],
)
def test_an_output_that_does_not_fit_is_shown(tmp_path, output, keys, message):
    with pytest.raises(ModelError, match=message):
        loaded(constant(tmp_path, output), **keys)
