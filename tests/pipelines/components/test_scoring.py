from inspectd.dataset import Truth
from inspectd.pipelines.components.evaluation import Tally
from inspectd.pipelines.inference.detector import Detection


def part(label, x):
    return Truth(label, (x, 0, 20, 10))


def finding(label, x, score=0.9):
    return Detection(label, score, (x, 0, x + 20, 10), False)


def tally(truths, findings):
    (result := Tally()).add(truths, findings)
    return result


def test_a_part_counts_only_if_it_is_both_placed_and_named():
    truths = [part("resistor", 0), part("resistor", 100), part("resistor", 200), part("ic", 300)]
    findings = [finding("resistor", 6, 0.95), finding("resistor", 107), finding("capacitor", 200)]
    assert tally(truths, findings).figures(0.5) == {
        "parts": 4,
        "recall": 0.25,
        "precision": 0.3333,
        "map50": 0.1666,
    }


def test_a_second_finding_on_a_part_is_false():
    figures = tally([part("ic", 0)], [finding("ic", 0), finding("ic", 1, 0.8)]).figures(0.5)
    assert (figures["recall"], figures["precision"]) == (1, 0.5)


def test_an_unknown_part_counts_neither_way_but_an_empty_footprint_is_no_part():
    truths = [part("ic", 0), part("unknown", 100), part("unknown", 200), part("pads", 300)]
    figures = tally(truths, [finding("ic", 0), finding("resistor", 100), finding("resistor", 300)]).figures(
        0.5
    )
    assert (figures["parts"], figures["recall"], figures["precision"]) == (1, 1, 0.5)


def test_average_precision_ranks_findings_below_the_threshold_too():
    findings = [finding("ic", 0, 0.9), finding("ic", 500, 0.3), finding("ic", 100, 0.2)]
    figures = tally([part("ic", 0), part("ic", 100)], findings).figures(0.5)
    assert (figures["recall"], figures["map50"]) == (0.5, 0.8333)


def test_the_best_threshold_lies_between_the_false_findings_and_the_true():
    assert (
        0.3 < tally([part("ic", 0)], [finding("ic", 0, 0.7), finding("ic", 500, 0.3)]).best_threshold() <= 0.7
    )


def test_a_bare_board_has_no_recall():
    assert tally([], []).figures(0.5) == {"parts": 0, "recall": None, "precision": None, "map50": None}


def test_a_golden_boards_faults_are_not_kinds_of_part():
    truths = [part("missing_part", 0), part("wrong_part", 100), part("ic", 200)]
    figures = tally(truths, [finding("ic", 100), finding("ic", 200)]).figures(0.5)
    assert figures == {"parts": 1, "recall": 1, "precision": 1, "map50": 1}
