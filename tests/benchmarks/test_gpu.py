"""The CUDA check, with the CPU on both sides."""

import pytest
from msgspec.structs import replace

from benchmarks import gpu
from inspectd.events import Finding
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.runner import CPU, CUDA, has_nvidia_device

SPOT = Finding(label="spot", score=0.9, box=(10, 10, 5, 5))


def test_a_pipeline_agrees_with_itself_and_is_timed_beside_its_model(capsys):
    gpu.main(["--device", "cpu", "--frames", "1", "rail"])
    printed = capsys.readouterr().out
    assert all(name in printed for name in ("rail detector", "rail orbitcnn", "rail.onnx", "orbitcnn.onnx"))


@pytest.mark.skipif(has_nvidia_device(), reason="CUDA may work here")
def test_without_cuda_it_measures_nothing_and_says_why():
    with pytest.raises(SystemExit, match="nothing was measured: CUDA does not work"):
        gpu.main([])


def test_nodes_on_another_provider_are_named():
    _, content, feed = next(gpu.shipped(["thermography"], "cpu"))
    none, strays = gpu.model_faults(content, feed, "cpu", CUDA)
    assert none == f"no node ran on {CUDA}" and strays.startswith(f"nodes ran on {CPU}") and "Conv" in strays


@pytest.mark.parametrize(
    ("findings", "count"),
    [
        ([replace(SPOT, score=0.903, box=(11, 10, 4, 6))], 0),
        ([replace(SPOT, score=0.91)], 2),
        ([replace(SPOT, box=(11, 10, 6, 5))], 2),
        ([replace(SPOT, fails=False)], 2),
        ([], 1),
        ([SPOT, SPOT], 1),
    ],
)
def test_findings_match_only_within_the_tolerance(findings, count):
    expected, found = Inspection(coverage=1, findings=[SPOT]), Inspection(coverage=1, findings=findings)
    assert len(list(gpu.differences(expected, found))) == count
