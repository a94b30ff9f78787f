import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.dataset import Truth
from inspectd.events import Finding
from inspectd.pipeline import Inspection
from inspectd.pipelines.curves import Curve, at_least
from inspectd.pipelines.evaluation import Evaluator, Outcome
from inspectd.pipelines.inference.model import ModelSettings

EVALUATOR = Evaluator(harmless=frozenset({"dirt"}), doubtful=frozenset({"unknown"}))
BOXES = st.tuples(st.integers(0, 20), st.just(0), st.integers(2, 12), st.just(5))
TRUTHS = st.builds(Truth, st.sampled_from(["pit", "pit", "dirt", "unknown"]), BOXES)
FINDINGS = st.builds(
    Finding, label=st.just("pit"), score=st.sampled_from([0.2, 0.4, 0.6, 0.8]), box=BOXES, fails=st.booleans()
)
OUTCOMES = st.builds(Outcome, truths=st.lists(TRUTHS), findings=st.lists(FINDINGS), rank=st.just(0))


@given(st.lists(OUTCOMES, max_size=4))
def test_each_point_of_a_curve_is_what_its_threshold_scores(outcomes):
    curve = EVALUATOR.curve(outcomes)
    assert (curve is None) == (EVALUATOR.figures(outcomes)["defects"] == 0)
    for threshold, *point in (
        zip(curve.thresholds, curve.recall, curve.precision, strict=True) if curve else ()
    ):
        figures = EVALUATOR.figures([outcome.above(threshold) for outcome in outcomes])
        assert point == pytest.approx([figures["recall"], figures["precision"]], abs=1e-4)


def test_a_wanted_recall_gets_the_highest_threshold_that_reaches_it():
    curve = Curve.of(found=[0.9, 0.7, 0.3, -math.inf], false=[0.8, 0.1])
    assert [curve.threshold_for(recall) for recall in (0.25, 0.5, 0.6, 0.8)] == [0.8999, 0.6999, 0.2999, None]
    assert curve.average_precision == 0.25 * 1 + 0.5 * 0.75


def test_few_defects_prove_little_recall():
    assert at_least(10, 10) == pytest.approx(0.787, abs=1e-3)
    assert at_least(950, 1000) == pytest.approx(0.937, abs=1e-3)
    assert (at_least(0, 5), at_least(0, 0)) == (0, None)


class Swallowing(ModelSettings, frozen=True, kw_only=True):
    """At a low threshold, its strong finding merges into a faint one."""

    def load(self):
        box, score = ((0, 0, 4, 4), 0.9) if self.threshold is None else ((0, 0, 99, 99), 0.02)
        inspection = Inspection(coverage=1, findings=[Finding(label="pit", score=score, box=box)])
        return SimpleNamespace(model="swallowing", inspect=lambda frame: inspection)


def test_a_curve_passes_through_what_the_pipeline_finds_at_its_own_threshold():
    sample = SimpleNamespace(truths=[Truth("pit", (0, 0, 4, 4))], frame=lambda shots: None)
    curve = EVALUATOR.report(Swallowing(), [sample]).curve
    assert (curve.recall.tolist(), curve.precision.tolist()) == ([1, 1], [1, 0.5])
