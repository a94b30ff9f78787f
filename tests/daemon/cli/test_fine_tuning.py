import json
import shutil
from dataclasses import astuple

import onnx
import pytest

from inspectd import dataset
from inspectd.daemon.cli import models
from inspectd.daemon.cli.learning import evaluate, simulate, train
from inspectd.daemon.cli.options import table
from inspectd.errors import InspectdError
from inspectd.pipelines import rail, thermography

STATIONS = """
[stations.left]
pipeline = { type = "rail", model = "models/left.onnx", head_only = true, threads = 2, threshold = 0.7 }
[stations.right]
pipeline = { type = "rail", method = "orbitcnn" }
[stations.optic]
pipeline = { type = "optics" }
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "inspectd.toml").write_text(STATIONS)
    return str(tmp_path / "inspectd.toml")


def test_from_a_station_takes_its_model_and_method(config, tmp_path):
    left, right = (models.training("rail", {}, config, name) for name in ("left", "right"))
    assert (left.start, left.head_only, left.threads) == (tmp_path / "models/left.onnx", True, None)
    assert (right.start.name, right.method) == ("orbitcnn.onnx", "orbitcnn")
    assert models.training("optics", {}, config, None).start.name == "optics-detector.onnx"


def test_fine_tuning_has_its_own_defaults_which_set_overrides():
    afresh, tuned = (
        models.training("thermography", {"steps": 7}, start, None) for start in (None, "shipped")
    )
    assert (afresh.start, afresh.rehearse, afresh.steps) == (None, 0, 7)
    assert (tuned.start, tuned.steps) == (thermography.SHIPPED, 7)
    assert tuned.rehearse and tuned.learning_rate < afresh.learning_rate


def test_a_list_of_words_needs_no_quotes():
    for text in ('["good", "deep pit"]', "[good,deep pit]", "[ good, deep pit, ]"):
        assert table([f"labels={text}"]) == {"labels": ["good", "deep pit"]}


def test_a_model_that_cannot_be_meant_is_named(config):
    for pipeline, keys, start, station, message in [
        ("rail", {}, config, None, "stations differ; give --station, expected one of: left, right"),
        ("rail", {}, config, "lefd", "did you mean `left`"),
        ("thermography", {}, config, None, "no station runs `thermography`"),
        ("rail", {}, "running", None, "expected an ONNX file, a configuration file, or `shipped`"),
        ("rail", {}, "shipped", "left", "--station needs a configuration file"),
        ("rail", {"pretrain": 5}, "shipped", None, "starts from random weights"),
    ]:
        with pytest.raises(InspectdError, match=message):
            models.training(pipeline, keys, start, station)


@pytest.mark.parametrize(
    ("pipeline", "scene", "keys"),
    [
        ("rail", ["width=480", "height=360"], ["folds=2", "weights=[1]"]),
        ("rail", ["width=480", "height=360"], ["method=orbitcnn"]),
        ("optics", [], []),
        ("optics", [], ["method=tile-cnn", "batch=20"]),
        ("thermography", [], []),
    ],
)
def test_a_briefly_tuned_model_is_another_that_still_finds_what_the_shipped_one_does(
    tmp_path, capsys, pipeline, scene, keys
):
    simulate(pipeline, folder := tmp_path / "set", count=6, seed=1, assignments=scene)
    quick = ["steps=4", "batch=4", "threads=1", "rehearse=2", "validation=0.4", *keys]
    capsys.readouterr()
    train(pipeline, [folder], out := tmp_path / "new/own.onnx", "shipped", assignments=quick, as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert next(figures[name] for name in ("recall", "accuracy", "auc") if name in figures) > 0.5
    assert list(out.parent.iterdir()) == [out]
    shipped = models.training(pipeline, table(keys), "shipped", None).start
    assert onnx.load(out).graph.initializer != onnx.load(shipped).graph.initializer


def test_a_yolo_set_is_scored_as_the_same_boxes_in_csv_are(tmp_path, capsys):
    simulate("rail", folder := tmp_path / "set", count=4, assignments=["width=480", "height=360"])
    samples = dataset.read(folder)
    names = sorted({truth.label for sample in samples for truth in sample.truths})
    shutil.copytree(folder / "images", yolo := tmp_path / "yolo")
    (yolo / "classes.txt").write_text("\n".join(names))
    for sample in samples:
        down, across = sample.frame().pixels.shape
        with (yolo / sample.path.name).with_suffix(".txt").open("w") as labels:
            for label, (x, y, width, height) in map(astuple, sample.truths):
                shares = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
                print(names.index(label), *(f"{share:.6f}" for share in shares), file=labels)
    capsys.readouterr()
    for source in (folder, yolo):
        evaluate("rail", source, split="all", as_json=True)
    in_csv, in_yolo = map(json.loads, capsys.readouterr().out.splitlines())
    assert in_csv == in_yolo and in_csv["defects_found"]


def test_another_pipelines_model_is_refused_before_any_training(tmp_path):
    simulate("rail", tmp_path / "set", count=1, assignments=["width=480", "height=360"])
    with pytest.raises(InspectdError, match="it is for `rail`, not for `thermography`"):
        train(
            "thermography",
            [tmp_path / "set"],
            tmp_path / "own.onnx",
            str(rail.SHIPPED),
            assignments=["rehearse=1"],
        )
