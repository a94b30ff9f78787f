"""The bounds lie a little under the figures in docs/mfl.md."""

import pytest

from inspectd import dataset
from inspectd.pipelines.mfl import MflSettings
from inspectd.pipelines.mfl.scoring import EVALUATOR

pytestmark = pytest.mark.realdata


def scored(samples, **keys):
    return EVALUATOR.evaluate(MflSettings(device="cpu", **keys), samples)


@pytest.fixture(scope="module")
def windows(data):
    return dataset.read(data / "mfl-waico-219mm")


def test_the_shipped_model_tells_real_defects_from_background(windows):
    figures = scored([window for window in windows if window.split == "test"])
    assert figures["auc"] > 0.92 and figures["accuracy"] > 0.87
    assert figures["girth_welds_found"] == figures["girth_welds"] == 5


def test_a_short_training_fits_real_windows_better(windows, tmp_path):
    from inspectd.pipelines.mfl.training import MflTraining

    training = [window for window in windows if window.split == "train"]
    MflTraining(steps=80, batch=8, threads=1, device="cpu").train([training], tmp_path / "own.onnx")
    assert scored(training[::5], model=tmp_path / "own.onnx")["auc"] > scored(training[::5])["auc"]


def test_every_weld_and_all_metal_loss_is_found_in_real_pseudo_colour_runs(data):
    figures = scored(dataset.read(data / "mfl-pipemfl-samples"))
    assert [figures[f"{kind}_welds_found"] for kind in ("girth", "spiral")] == [7, 7]
    assert figures["defects_found"] >= 22 and figures["false_findings"] < 45
