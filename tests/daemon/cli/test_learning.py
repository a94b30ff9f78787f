import json
import subprocess
import sys

import pytest

from inspectd import dataset
from inspectd.daemon.cli.learning import evaluate, simulate, train
from inspectd.errors import InspectdError

QUICK = ["steps=3", "batch=4", "threads=1", "validation=0.4"]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from inspectd.daemon.cli import main; main()"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rail")
    simulate("rail", folder, count=20, assignments=["width=640", "height=480"])
    return folder


def without_torch(*arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *arguments], capture_output=True, text=True)


def test_a_simulated_set_trains_a_model_without_opening_its_test_split(
    simulated, tmp_path, capsys, monkeypatch
):
    opened, read = set(), dataset.Sample.frame
    monkeypatch.setattr(dataset.Sample, "frame", lambda s, *shots: opened.add(s.split) or read(s, *shots))
    train("rail", [simulated, simulated], tmp_path / "new/mine.onnx", assignments=QUICK, as_json=True)
    assert 0 < json.loads(capsys.readouterr().out)["threshold"] < 1
    assert opened == {"train"}

    evaluate("rail", simulated, model=tmp_path / "new/mine.onnx", as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert (figures["split"], figures["frames"], figures["model"][:5]) == ("test", 4, "mine@")


def test_evaluate_needs_no_torch(simulated):
    done = without_torch("evaluate", "rail", simulated, "--split", "all", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    figures = json.loads(done.stdout)
    assert figures["frames"] == 20
    assert figures["recall"] > 0.7 and figures["precision"] > 0.8


def test_train_without_torch_names_the_extra(simulated, tmp_path):
    done = without_torch("train", "rail", simulated, "--out", tmp_path / "model.onnx")
    assert done.returncode != 0
    assert "inspectd[train]" in done.stderr and "Traceback" not in done.stderr


def test_mistakes_are_named_before_any_work(simulated, tmp_path):
    with pytest.raises(InspectdError, match=r"no boxes\.csv"):
        evaluate("rail", tmp_path)
    with pytest.raises(InspectdError, match="no image is in the validation split"):
        evaluate("rail", simulated, split="validation")
    with pytest.raises(InspectdError, match="did you mean `steps`"):
        train("rail", [simulated], tmp_path / "model.onnx", assignments=["step=1"])
    with pytest.raises(InspectdError, match="weights: expected 1"):
        train("rail", [simulated], tmp_path / "model.onnx", assignments=["weights=[1, 2]"])
    with pytest.raises(InspectdError, match="this is a folder"):
        train("rail", [simulated], tmp_path)
