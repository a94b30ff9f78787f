"""`evaluate`, and the swap of a model, with models whose scores are a frame's brightness."""

import hashlib
import json
import signal
import sys

import numpy as np
import pytest
from PIL import Image

from inspectd import dataset, plugins
from inspectd.daemon.cli import models
from inspectd.daemon.cli.learning import evaluate
from inspectd.dataset import Truth
from inspectd.errors import InspectdError
from inspectd.pipelines.evaluation import Evaluator
from tests.daemon.running import Daemon, station, until
from tests.pipelines.user_model.models import brightness, constant, echo, frame, written

CLASSIFIER = ["task=classifier", "device=cpu"]
TEST = [(0.8, True), (0.6, True), (0.4, True), (0.2, True), (0.32, False), (0.12, False)]
VALIDATION = [(0.8, True), (0.36, True), (0.2, False)]


def lit(folder, **splits):
    """A set of even frames, each with its brightness and whether it is defective."""
    examples = [
        (frame(np.full((8, 8), round(255 * level), np.uint8)), [Truth("defect", (1, 1, 2, 2))] * bad, split)
        for split, frames in splits.items()
        for level, bad in frames
    ]
    dataset.write(folder / "set", examples)
    return folder / "set"


@pytest.fixture
def scored(capsys):
    def run(*arguments, **options):
        evaluate("onnx", *arguments, as_json=True, **{"assignments": CLASSIFIER} | options)
        return json.loads(capsys.readouterr().out)

    return run


def test_a_new_model_is_compared_with_a_stations_and_both_are_drawn(tmp_path, scored):
    (tmp_path / "line").mkdir()
    constant(tmp_path / "line", [[0.3]])
    (config := tmp_path / "line/inspectd.toml").write_text(
        '[stations.a]\npipeline = { type = "onnx", model = "own.onnx", task = "classifier", threshold = 0.2 }'
    )
    folder, plots = lit(tmp_path, test=TEST, train=TEST), tmp_path / "plots"
    new = scored(folder, model=brightness(tmp_path), against=str(config), plots=plots, assignments=[])
    assert (new["frames"], new["recall"], new["precision"], new["average_precision"]) == (6, 0.5, 1, 0.95)
    assert (new["against"]["recall"], new["against"]["precision"]) == (1, 0.6667)
    assert (new["accuracy"], new["against"]["kappa"]) == (0.6667, 0)
    assert {path.stem for path in plots.iterdir()} == {"precision-recall", "confusion", "against-confusion"}
    with Image.open(plots / "precision-recall.png") as image:
        assert {(31, 95, 191), (138, 143, 152)} <= {rgb for _, rgb in image.convert("RGB").getcolors(2**16)}


def test_a_threshold_is_chosen_on_the_validation_part_and_scored_on_the_test_part(tmp_path, scored):
    folder = lit(tmp_path, test=TEST, validation=VALIDATION)
    proposal = scored(folder, model=brightness(tmp_path), recall=1)["proposal"]
    assert (proposal["chosen_on"], proposal["scored_on"]) == ("validation", "test")
    assert (proposal["threshold"], proposal["recall"]) == (pytest.approx(0.36, abs=0.002), 0.75)


def test_a_threshold_that_is_chosen_where_it_is_scored_says_so(tmp_path, capsys):
    evaluate("onnx", lit(tmp_path, test=TEST), model=brightness(tmp_path), recall=1, assignments=CLASSIFIER)
    text = " ".join(capsys.readouterr().out.split())
    assert "chosen on test scored on test threshold 0.1999 recall 1.0 precision 0.8" in text
    assert "these figures flatter it" in text


def test_a_recall_out_of_reach_gets_no_threshold(tmp_path, scored):
    folder = lit(tmp_path, test=[(0.8, True), (0, True)])
    proposal = scored(folder, model=brightness(tmp_path), recall=0.9)["proposal"]
    assert (proposal["threshold"], proposal["highest_recall"]) == (None, 0.5)


def test_a_maps_curve_is_measured_at_each_threshold(tmp_path, scored):
    pixels = np.full((32, 32), 30, np.uint8)
    pixels[2:5, 2:5], pixels[20:23, 20:23] = 250, 100
    dataset.write(tmp_path / "set", [(frame(pixels), [Truth("pit", (n, n, 3, 3)) for n in (2, 20)], "test")])
    model = echo(tmp_path, "float[1,1,32,32]")
    figures = scored(tmp_path / "set", model=model, recall=1, assignments=["task=segmentation"])
    assert (figures["recall"], figures["average_precision"], figures["proposal"]["recall"]) == (0.5, 1, 1)


@pytest.mark.parametrize("scale", [2e-5, 40])
def test_an_anomaly_map_of_any_scale_gets_a_threshold_from_any_guess(tmp_path, scored, scale):
    examples = []
    for level, bad in [(250, True), (204, True), (200, False)]:
        pixels = np.full((16, 16), 150, np.uint8)
        pixels[2:5, 2:5] = level
        examples.append((frame(pixels), [Truth("pit", (2, 2, 3, 3))] * bad, "test"))
    dataset.write(tmp_path / "set", examples)
    graph = "(float[1,1,16,16] x) => (float[1,1,16,16] y) { y = Mul(x, w) }"
    model = written(tmp_path, graph, w=np.float32([scale]))
    figures = scored(tmp_path / "set", model=model, recall=1, assignments=["task=anomaly", "threshold=1"])
    assert (figures["auc"], figures["proposal"]["recall"], figures["proposal"]["precision"]) == (1, 1, 1)
    assert figures["proposal"]["threshold"] == pytest.approx(0.8 * scale, rel=0.015)


def test_a_classifier_with_one_word_for_defects_is_right_on_any_kind(tmp_path, scored):
    keys = [*CLASSIFIER, "labels=[NG]", "threshold=0.3"]
    assert (
        scored(lit(tmp_path, test=VALIDATION), model=brightness(tmp_path), assignments=keys)["accuracy"] == 1
    )


def test_two_files_of_a_users_own_share_the_threshold_that_is_set(tmp_path, scored):
    folder, model = lit(tmp_path, test=TEST), brightness(tmp_path)
    new = scored(folder, model=model, against=str(model), assignments=[*CLASSIFIER, "threshold=0.35"])
    assert new["recall"] == new["against"]["recall"] == 0.75
    with pytest.raises(InspectdError, match="no model ships for `onnx`"):
        scored(folder, model=model, against="shipped")


def test_an_evaluator_with_figures_alone_overrides_evaluate(tmp_path, scored, monkeypatch):
    class Own(Evaluator):
        def evaluate(self, settings, samples):
            return {"counted": super().evaluate(settings, samples)["frames"]}

    find = plugins.find
    monkeypatch.setattr(
        plugins, "find", lambda group, name: Own() if group == "evaluators" else find(group, name)
    )
    assert scored(lit(tmp_path, test=TEST), model=brightness(tmp_path)) == {"split": "test", "counted": 6}


def test_only_plots_need_matplotlib(tmp_path, scored, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    folder, model = lit(tmp_path, test=TEST), brightness(tmp_path)
    assert scored(folder, model=model)["average_precision"] == 0.95
    with pytest.raises(InspectdError, match=r"inspectd\[train\]"):
        scored(folder, model=model, plots=tmp_path)


def test_a_reload_swaps_the_model_in_and_events_name_its_hash(tmp_path):
    def saved(score):
        return f"own@{hashlib.sha256(constant(tmp_path, [[score]]).read_bytes()).hexdigest()[:12]}"

    def running():
        return models.compared("onnx", {}, tmp_path / "own.onnx", str(daemon.config), None)[1].load().model

    old = saved(0.1)
    line = station({"fps": 20}, {"type": "onnx", "model": "own.onnx", "task": "classifier"})
    with Daemon(tmp_path, {"line": line}) as daemon:
        daemon.await_events("result")
        assert running() == old
        new = saved(0.9)
        with pytest.raises(InspectdError, match=f"line runs {old}, but .* now gives it {new}"):
            running()
        daemon.signal(signal.SIGHUP)
        defects = until(lambda: daemon.events("defect"))
        assert running() == new
        assert {(e["model"], e["verdict"]) for e in daemon.events("result")} == {(old, "pass"), (new, "fail")}
        assert {defect["model"] for defect in defects} == {new}
