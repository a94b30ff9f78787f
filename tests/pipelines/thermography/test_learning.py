import itertools

import pytest

from inspectd import dataset
from inspectd.drivers.simulator.thermography import ThermographyScene
from inspectd.pipelines.evaluation import lies_on
from inspectd.pipelines.thermography import ThermographySettings
from inspectd.pipelines.thermography.evaluation import EVALUATOR
from tests.pipelines.thermography.plates import BOXES, finds_exactly, shot

CLEAR = {(19, 15), (22, 52), (24, 79), (62, 39), (57, 68), (97, 16), (100, 52)}
SURFACE_MARK = dataset.Truth("surface_mark", (0, 88, 16, 17))


def test_evaluate_reports_both_ratios_for_each_defect_and_method(tmp_path):
    truths = [dataset.Truth("insert", box) for box in BOXES]
    dataset.write(tmp_path, [(shot(), truths, "test"), (shot(()), [], "test")])
    figures = EVALUATOR.evaluate(ThermographySettings(), dataset.read(tmp_path))
    assert (figures["recall"], figures["false_findings"]) == (1, 0)
    for ratio, place in itertools.product(("global_snr", "local_snr"), ("18,20", "62,44")):
        row = figures[f"{ratio} 000000.npy at {place}"]
        assert set(row) == {"detector", "mae", "mae+blur", "ae", "ae+blur", "pct", "pct+blur"}
        assert row["detector"] > 3


def test_training_writes_a_model_that_the_pipeline_runs(tmp_path):
    training = pytest.importorskip("inspectd.pipelines.thermography.training")
    examples = itertools.islice(ThermographyScene().examples(3), 6)
    dataset.write(tmp_path / "set", ((frame, truths, "train") for frame, truths in examples))
    settings = training.ThermographyTraining(steps=3, batch=4, threads=1, device="cpu")
    figures = settings.train([dataset.read(tmp_path / "set")], out := tmp_path / "own.onnx")
    assert figures["left_out_as_not_inspectable"] == 0
    pipeline = ThermographySettings(model=out).load()
    assert pipeline.model.startswith("own@")
    assert pipeline.inspect(shot()).coverage == 1


@pytest.mark.realdata
def test_the_real_plates_seven_clear_inserts_are_found_and_nothing_false(data, pipeline):
    (sample,) = dataset.read(data / "thermo-cfrp-squares")
    found = [finding.box for finding in pipeline.inspect(sample.frame(shots=True)).findings]
    assert CLEAR.issubset(t.box[:2] for t in sample.truths if any(lies_on(box, t.box) for box in found))
    assert all(any(lies_on(box, t.box) for t in (*sample.truths, SURFACE_MARK)) for box in found)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("example-data0", "fail"),
        ("example-data1", "pass"),
        ("example-data2", "fail"),
        ("expected1", "pass"),
    ],
)
def test_another_simulators_plate_gets_the_right_verdict(data, pipeline, name, verdict):
    (sample,) = (s for s in dataset.read(data / "thermo-sim-pythermondt") if s.path.stem == name)
    inspection = pipeline.inspect(sample.frame(shots=True))
    assert inspection.verdict(0.9) == verdict
    assert finds_exactly(inspection, [truth.box for truth in sample.truths])
