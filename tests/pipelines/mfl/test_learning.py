import itertools

import numpy as np
import pytest

from inspectd import dataset
from inspectd.drivers.simulator.mfl import MflScene
from inspectd.pipelines.mfl import MflSettings
from inspectd.pipelines.mfl.scoring import EVALUATOR
from tests.pipelines.mfl.pipes import inspect, pipe

torch = pytest.importorskip("torch")

from inspectd.pipelines.mfl.training import MflTraining, kernels  # noqa: E402


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    dataset.write(folder, ((*example, "train") for example in itertools.islice(MflScene().examples(95), 50)))
    return dataset.read(folder)


def test_the_shipped_model_finds_simulated_defects_and_welds(simulated):
    figures = EVALUATOR.evaluate(MflSettings(device="cpu"), simulated)
    assert figures["recall"] > 0.55 and figures["precision"] > 0.6
    assert figures["girth_welds_found"] > 0.75 * figures["girth_welds"] > 0


def test_windows_labelled_as_a_whole_teach_it_a_tool_s_sign(tmp_path):
    windows = [pipe(48, [(10 + n, 7 * n % 32)], sensors=32, seed=n) * (-1) ** n for n in range(24)]
    np.save(tmp_path / "windows.npy", np.stack(windows))
    rows = (f"{n},{('defect', 'background')[n % 2]}\n" for n in range(24))
    (tmp_path / "labels.csv").write_text("index,label\n" + "".join(rows))
    settings = MflTraining(steps=60, batch=6, threads=1, device="cpu")
    assert settings.train([dataset.read(tmp_path)], tmp_path / "model.onnx")["accuracy"] == 1
    unseen = pipe(48, [(30, 5)], sensors=32, seed=99)
    verdicts = [inspect(sign * unseen, model=tmp_path / "model.onnx").verdict(0.9) for sign in (1, -1)]
    assert verdicts == ["fail", "pass"]


def test_the_published_method_trains_from_kernels_that_keep_both_rules(simulated, tmp_path):
    settings = MflTraining(method="entropy-cnn", steps=1, threads=1, device="cpu")
    figures = settings.train([simulated], tmp_path / "model.onnx")
    assert figures["entropy_spread"] <= 0.15 and figures["redundant_pairs"] == 0
    assert inspect(pipe(), method="entropy-cnn", model=tmp_path / "model.onnx").coverage == 1


def test_a_kernel_that_nearly_repeats_another_is_redundant_at_any_scale():
    torch.manual_seed(0)
    first = kernels.random_kernels()
    first.weights[7] = 3 * first.weights[2] + 0.3 * first.weights[7]
    assert first.redundant_pairs().tolist() == [[2, 7]]
