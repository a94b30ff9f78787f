import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.dataset import Truth
from inspectd.events import Finding
from inspectd.pipelines.evaluation import Evaluator, Outcome, auc, lies_on

HERE, THERE = (10, 10, 20, 20), (100, 100, 20, 20)
EVALUATOR = Evaluator(harmless=frozenset({"dirt"}), doubtful=frozenset({"unknown"}))


def outcome(label, *boxes, score=0.9, fails=True):
    findings = [Finding(label="defect", score=score, box=box, fails=fails) for box in boxes]
    return Outcome(truths=[Truth(label, HERE)], findings=findings, rank=score if boxes else 0)


def test_a_frame_is_caught_only_by_a_finding_on_its_defect():
    figures = EVALUATOR.figures([outcome("pit", HERE), outcome("pit", THERE), outcome("pit")])
    assert (figures["defective_frames"], figures["defective_frames_caught"]) == (3, 1)
    assert (figures["recall"], figures["precision"], figures["false_findings"]) == (0.3333, 0.5, 1)


def test_a_defect_reported_on_dirt_is_false_and_a_harmless_finding_is_not():
    figures = EVALUATOR.figures([outcome("dirt", HERE), outcome("dirt", HERE, fails=False)])
    assert (figures["harmless_frames"], figures["harmless_frames_failed"]) == (2, 1)
    assert (figures["false_findings_per_frame"], figures["auc"]) == (0.5, None)


def test_a_doubtful_mark_counts_neither_way():
    figures = EVALUATOR.figures([outcome("unknown", HERE), outcome("unknown")])
    assert figures["defective_frames"] == figures["harmless_frames"] == figures["false_findings"] == 0


def test_repeating_a_true_finding_does_not_raise_precision():
    assert EVALUATOR.figures([outcome("pit", HERE, HERE, HERE, THERE)])["precision"] == 0.5


def test_a_tight_finding_lies_on_a_loose_box_and_a_huge_one_does_not():
    assert lies_on((12, 12, 3, 3), HERE)
    assert not lies_on((0, 0, 500, 500), HERE)


def test_the_best_threshold_parts_true_findings_from_false_ones():
    outcomes = [outcome("pit", HERE, score=0.7), outcome("dirt", HERE, score=0.3)]
    assert 0.35 < EVALUATOR.best_threshold(outcomes) < 0.65


def test_where_recall_counts_more_a_faint_defect_is_worth_two_false_findings():
    clear, faint, false = (
        outcome(label, HERE, score=s) for label, s in [("pit", 0.8), ("pit", 0.4), ("dirt", 0.4)]
    )
    outcomes = [clear, clear, faint, false, false]
    assert EVALUATOR.best_threshold(outcomes, beta=2) < 0.4 < EVALUATOR.best_threshold(outcomes)


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=9)] * 2)
def test_auc_is_the_share_of_pairs_in_the_right_order(defective, harmless):
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(defective, harmless)]
    assert auc(defective, harmless) == pytest.approx(sum(wins) / len(wins), abs=1e-4)
