import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

from inspectd.pipelines.inference import runner as module
from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.inference.runner import CPU, CUDA, ModelError, Runner, has_nvidia_device
from inspectd.pipelines.rail import SHIPPED

BATCH = np.random.default_rng(0).integers(90, 170, (1, 3, 256, 96), np.uint8)

needs_gpu = pytest.mark.skipif(not has_nvidia_device(), reason="this host has no NVIDIA device")
needs_no_gpu = pytest.mark.skipif(has_nvidia_device(), reason="needs a host on which CUDA cannot work")


def test_a_model_is_named_by_its_file_and_hash():
    assert Runner(SHIPPED, "cpu").name == f"rail@{hashlib.sha256(SHIPPED.read_bytes()).hexdigest()[:12]}"


@needs_no_gpu
def test_auto_takes_the_cpu_quietly_where_there_is_no_gpu(capfd):
    runner = Runner(SHIPPED, "auto")
    assert (runner.provider, runner.fallback) == (CPU, None)
    assert capfd.readouterr() == ("", "")


@needs_no_gpu
def test_cuda_is_refused_where_there_is_no_gpu():
    with pytest.raises(ModelError, match="CUDA does not work"):
        Runner(SHIPPED, "cuda")


@needs_no_gpu
def test_a_gpu_that_does_not_work_is_never_replaced_in_silence(monkeypatch, capfd):
    monkeypatch.setattr(module, "has_nvidia_device", lambda: True)
    runner = Runner(SHIPPED, "auto")
    assert runner.provider == CPU
    assert "install inspectd[cuda]" in runner.fallback
    assert runner.run(BATCH)[0].shape == (1, 7, 32, 12)
    with pytest.raises(ModelError, match=r"install inspectd\[cuda\]"):
        Runner(SHIPPED, "cuda")
    assert capfd.readouterr().out == ""


def test_bound_runs_in_threads_equal_plain_ones():
    runner = Runner(SHIPPED, "cpu")
    session = onnxruntime.InferenceSession(SHIPPED, providers=[CPU])
    batches = [np.roll(BATCH, shift, 2) for shift in range(8)]
    with ThreadPoolExecutor(4) as pool:
        bound = list(pool.map(lambda batch: runner.run_bound(session, batch, "cpu"), batches))
    assert np.allclose(bound, [runner.run(batch) for batch in batches], atol=1e-4)


def test_a_missing_damaged_or_foreign_file_is_named(tmp_path):
    path = tmp_path / "mine.onnx"
    with pytest.raises(ModelError, match=r"mine\.onnx: No such file"):
        Runner(path)
    path.write_bytes(SHIPPED.read_bytes()[:1000])
    with pytest.raises(ModelError, match=r"mine\.onnx: cannot be loaded"):
        Runner(path)
    model = onnx.load(SHIPPED)
    model.ClearField("metadata_props")
    onnx.save(model, path)
    with pytest.raises(ModelError, match="not written by `inspectd train`"):
        Runner(path)


def test_another_pipelines_model_is_refused():
    with pytest.raises(ModelError, match="it is for `rail`, not for `optics`"):
        ModelSettings(model=SHIPPED, device="cpu").runner("optics", SHIPPED)


@pytest.mark.gpu
@needs_gpu
def test_cuda_agrees_with_the_cpu_from_several_threads():
    runner = Runner(SHIPPED, "cuda")
    assert (runner.provider, runner.fallback) == (CUDA, None)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(runner.run, [BATCH] * 8))
    assert np.allclose(outputs, Runner(SHIPPED, "cpu").run(BATCH), atol=1e-2)
