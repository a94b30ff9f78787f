import hashlib

import numpy as np
import onnx
import pytest

from inspectd.frame import Frame
from inspectd.pipelines.inference.runner import ModelError, Session
from inspectd.pipelines.rail import SHIPPED
from tests.pipelines.user_model.models import blank, brightness, constant, echo, frame, loaded, written

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
GREY = RGB[..., 0].copy()
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SCORE = np.float32([[0.1]])


@pytest.fixture
def fed(tmp_path, monkeypatch):
    """What a model with this input is given for a frame."""
    seen, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda self, batch: seen.append(batch) or run(self, batch))

    def given(takes, image, **keys):
        assert (
            loaded(constant(tmp_path, SCORE, takes), task="classifier", **keys).inspect(image).coverage == 1
        )
        return seen[-1]

    return given


@pytest.mark.parametrize(
    ("takes", "image", "keys", "expected"),
    [
        ("float[1,3,4,6]", frame(RGB), {}, RGB.transpose(2, 0, 1)[None] / 255),
        ("float[N,4,6,3]", frame(RGB), {"colour": "bgr", "white": 255}, RGB[None, ..., ::-1]),
        ("float[1,H,W,3]", frame(RGB), {"mean": MEAN, "std": STD}, (RGB[None] / 255 - MEAN) / STD),
        ("float[1,3,4,6]", frame(GREY), {"mean": 0.5, "std": 0.5}, np.stack([GREY / 127.5 - 1] * 3)[None]),
        ("float16[1,1,4,6]", frame(RGB), {}, (RGB @ [0.299, 0.587, 0.114])[None, None] / 255),
        ("uint8[1,4,6,3]", frame(GREY), {}, np.dstack([GREY] * 3)[None]),
        ("uint8[3,4,6]", frame(RGB), {}, RGB.transpose(2, 0, 1)),
        ("int8[1,4,6,1]", frame(GREY), {}, GREY[None, ..., None] - 128.0),
        ("double[4,6]", frame(GREY), {}, GREY / 255),
        ("float[1,1,4,6]", frame(GREY * np.uint16(4), 1020), {}, GREY[None, None] / 255),
        ("uint8[1,1,4,6]", frame(GREY * np.uint16(257), 65535), {}, GREY[None, None]),
        ("uint16[1,1,4,6]", frame(GREY * np.uint16(16), 4095), {}, GREY[None, None] * 16.0),
        ("float[1,1,4,6]", frame(GREY + np.float64(273), 600), {"white": "counts"}, GREY[None, None] + 273.0),
        ("uint8[N,C,H,W]", frame(RGB), {"layout": "nchw"}, RGB.transpose(2, 0, 1)[None]),
    ],
)
def test_a_frame_is_given_as_the_model_takes_it(fed, takes, image, keys, expected):
    batch = fed(takes, image, **keys)
    assert batch.shape == expected.shape
    assert np.allclose(batch, expected, atol=0.003)


@pytest.mark.parametrize(
    ("takes", "pixels"), [("uint8[1,1,4,6]", GREY), ("uint8[1,H,W,1]", GREY), ("uint8[1,4,6,3]", RGB)]
)
def test_a_model_of_the_frames_own_shape_gets_the_pixels_uncopied(fed, takes, pixels):
    batch = fed(takes, frame(pixels))
    assert np.shares_memory(batch, pixels) and batch.flags.c_contiguous


def test_a_letterbox_is_centred_on_yolos_grey(fed):
    batch = fed("uint8[1,1,8,8]", frame(np.full((20, 40), 7, np.uint8)), resize="letterbox")
    assert batch[0, 0, :, 3].tolist() == [114, 114, 7, 7, 7, 7, 114, 114]


@pytest.mark.parametrize("width", [4, 64])
def test_no_row_is_passed_over_as_a_frame_shrinks(fed, width):
    for row in range(8):
        pixels = np.zeros((64, width), np.uint8)
        pixels[row] = 255
        assert fed("uint8[1,1,8,8]", frame(pixels)).max() > 20


def test_a_free_size_is_the_configured_one(fed):
    assert fed("float[1,3,H,W]", blank(), size=[32, 16]).shape == (1, 3, 16, 32)


def test_a_shot_or_a_frame_with_a_hole_is_not_judged(tmp_path):
    pipeline = loaded(brightness(tmp_path), task="classifier")
    shot = Frame(pixels=np.zeros((5, 8, 8), np.uint8), full_scale=255, times=np.arange(5))
    assert pipeline.inspect(shot).verdict(0.9) == "not_inspectable"
    assert pipeline.inspect(frame(np.full((8, 8), np.nan), 1)).reason == "pixels_not_finite"


@pytest.mark.parametrize(
    ("takes", "keys", "message"),
    [
        ("float[1,4,8,8]", {}, "NCHW or NHWC, with 1 or 3 channels. It takes `x` 1×4×8×8 float"),
        ("float[1,3,2,8,8]", {}, "It takes `x` 1×3×2×8×8 float, and gives `y` 1×1 float"),
        ("float[8,3,8,8]", {}, "export it with a batch of 1"),
        ("float[N,C,H,W]", {}, "set layout.*N×C×H×W"),
        ("float[1,3,8,8]", {"layout": "nhwc"}, "expected an input of NHWC"),
        ("float[1,3,8,8]", {"size": [9, 8]}, r"not of the `size` \[9, 8\]"),
        ("float[1,1,8,8]", {"mean": MEAN}, "3 values, for 1 channel"),
        ("bool[1,1,8,8]", {}, "one of the types"),
        ("float[1,3,8,8] w, float[2]", {}, "expected one input.*`w` 1×3×8×8 float, `x` 2 float"),
    ],
)
def test_an_input_that_does_not_fit_is_shown(tmp_path, takes, keys, message):
    with pytest.raises(ModelError, match=message):
        loaded(constant(tmp_path, SCORE, takes), task="classifier", **keys)


def test_a_size_that_the_model_fails_on_is_shown(tmp_path):
    graph = "(float[1,1,H,W] x) => (float[1,1] y) { f = Flatten(x) y = MatMul(f, w) }"
    model = written(tmp_path, graph, w=np.zeros((100, 1), np.float32))
    with pytest.raises(ModelError, match=r"fails on an input of 1×1×256×256 .*set the `size`"):
        loaded(model, task="classifier")
    assert loaded(model, task="classifier", size=[10, 10]).inspect(blank()).verdict(0.9) == "pass"


def test_a_shipped_model_or_one_with_no_task_is_refused(tmp_path):
    with pytest.raises(ModelError, match="run it with the pipeline that it is for"):
        loaded(SHIPPED, task="detector")
    with pytest.raises(ModelError, match=r"`task` is required.*gives `y` 1×1×8×8 float"):
        loaded(echo(tmp_path, "float[1,1,8,8]"))


@pytest.mark.parametrize("name", ["own.onnx.data", "w" * 200])
def test_weights_in_a_file_of_their_own_are_run_and_hashed(tmp_path, name):
    graph = "(float[1,1,8,8] x) => (float[1,1] y) { f = Flatten(x) y = MatMul(f, w) }"
    path = written(tmp_path, graph, w=np.full((64, 1), 1 / 128, np.float32))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=name, size_threshold=0)
    pipeline, weights = loaded(path, task="classifier", threshold=0.1), tmp_path / name
    assert (
        pipeline.model == f"own@{hashlib.sha256(path.read_bytes() + weights.read_bytes()).hexdigest()[:12]}"
    )
    weights.write_bytes(b"")
    assert pipeline.inspect(frame(np.full((8, 8), 255, np.uint8))).findings[0].score == 0.5
    with pytest.raises(ModelError, match="cannot be loaded"):
        loaded(path, task="classifier")
    weights.unlink()
    with pytest.raises(ModelError, match=f"its weights, .*{name}: No such file"):
        loaded(path, task="classifier")
