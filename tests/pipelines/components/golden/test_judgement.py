from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planting import photographed
from inspectd.pipelines.components import ComponentsSettings
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.judgement import judge
from inspectd.pipelines.components.golden.planes import drained
from inspectd.pipelines.components.golden.teaching import taught
from tests.pipelines.components.golden.boards import BLACK, PARTS, TAN, Fitted, board, drawn, namer

SEEDS = st.integers(0, 2**16)


@pytest.fixture(scope="module")
def golden():
    return board()


def shot(image, seed=0, degrees=None):
    return photographed(image, np.random.default_rng(seed), degrees)[0]


def outcome(golden, frame):
    inspection = judge(golden, np.ascontiguousarray(frame))
    verdict = inspection.verdict(ComponentsSettings().min_coverage)
    faults = [(finding.label, finding.measures["part"]) for finding in inspection.findings]
    return {"pass": "pass", "fail": faults, "not_inspectable": inspection.reason}[verdict]


def with_light(image, strength, radius, at=(330, 200)):
    down, across = np.indices(image.shape[:2])
    spot = strength * np.exp(-((across - at[0]) ** 2 + (down - at[1]) ** 2) / radius**2)
    return (image + spot[..., None]).clip(0, 255).astype(np.uint8)


@settings(max_examples=15)
@given(SEEDS)
def test_a_good_board_passes_in_any_pose_and_light(golden, seed):
    assert outcome(golden, shot(drawn(), seed)) == "pass"


@settings(max_examples=15)
@given(SEEDS, st.sampled_from(sorted(PARTS)))
def test_a_missing_part_is_named_and_boxed_in_any_pose_and_light(golden, seed, name):
    frame, homography = photographed(drawn({name: None}), np.random.default_rng(seed))
    (finding,) = judge(golden, frame).findings
    assert (finding.label, finding.measures["part"]) == ("missing_part", name)
    x, y, width, height = finding.box
    middle = cv2.perspectiveTransform(np.float32([[(PARTS[name].x, PARTS[name].y)]]), homography)
    assert (x + width / 2, y + height / 2) == pytest.approx(middle.ravel(), abs=3)


@pytest.mark.parametrize("name", ["ic_1", "capacitor_2", "resistor_3", "resistor_7"])
def test_the_loss_of_a_part_is_found_though_no_part_was_ever_detected(name):
    assert outcome(board(dict.fromkeys(PARTS)), shot(drawn({name: None}))) == [("missing_part", None)]


@pytest.mark.parametrize(
    ("name", "change", "label", "measures"),
    [
        ("capacitor_3", {"y": 108}, "shifted_part", {"shift_px": 8, "turn_degrees": 0}),
        ("ic_1", {"x": 156}, "shifted_part", {"shift_px": 6, "turn_degrees": 0}),
        ("resistor_2", {"turn": 30}, "rotated_part", {"turn_degrees": 30}),
        ("resistor_8", {"turn": -90}, "rotated_part", {"turn_degrees": -90}),
        ("ic_1", {"turn": 180}, "rotated_part", {"turn_degrees": 180}),
        ("capacitor_1", {"colour": BLACK}, "wrong_part", {}),
        ("resistor_8", {"text": "10"}, "wrong_part", {}),
    ],
)
def test_a_changed_part_is_named_and_measured(golden, name, change, label, measures):
    (finding,) = judge(golden, drawn({name: change})).findings
    assert (finding.label, finding.measures["part"]) == (label, name)
    assert finding.measures["expected"] == PARTS[name].label
    assert {key: finding.measures[key] for key in measures} == pytest.approx(measures, abs=2)


def test_an_extra_part_and_a_missing_one_are_both_reported(golden):
    frame = shot(drawn({"stray": Fitted("capacitor", 330, 205, colour=TAN), "resistor_1": None}))
    assert set(outcome(golden, frame)) == {("extra_part", None), ("missing_part", "resistor_1")}


def test_the_evidence_shows_the_good_part_beside_the_bad_place_the_same_way_up(golden):
    picture = judge(golden, shot(drawn({"capacitor_3": None}), degrees=90)).images["side_by_side"]()
    good, bad = (half[26 + 140, half.shape[1] // 2].astype(int) for half in np.hsplit(picture, 2))
    assert good == pytest.approx(TAN, abs=10)
    assert bad[1] > 2 * bad[0]


@pytest.mark.parametrize(
    ("name", "change", "parts", "keys"),
    [
        ("capacitor_3", {"y": 108}, {"capacitor_3": {"max_shift_px": 10}}, {}),
        ("capacitor_3", {"y": 108}, {}, {"max_shift_px": 10}),
        ("resistor_8", {"turn": 12}, {}, {"max_turn_degrees": 20}),
        ("resistor_8", {"turn": 180}, {"resistor_8": {"either_way": True}}, {}),
        ("ic_1", None, {"ic_1": {"ignore": True}}, {}),
    ],
)
def test_what_a_tolerance_allows_passes(golden, name, change, parts, keys):
    frame = drawn({name: change})
    assert outcome(golden, frame)[0][1] == name
    assert outcome(board(parts, **keys), frame) == "pass"


def test_parts_that_lie_a_pixel_off_pass(golden):
    rng = np.random.default_rng(0)
    placed = {
        name: {"x": p.x + rng.integers(-1, 2), "y": p.y + rng.integers(-1, 2)} for name, p in PARTS.items()
    }
    assert outcome(golden, shot(drawn(placed))) == "pass"


def test_a_fainter_change_fails_with_more_sensitivity(golden):
    frame = drawn({"resistor_8": {"colour": (42, 42, 45)}})
    assert outcome(golden, frame) == "pass"
    assert outcome(board(sensitivity=4), frame)[0][1] == "resistor_8"


def test_a_frame_that_is_rougher_than_allowed_is_refused(golden):
    smeared = cv2.blur(drawn(), (7, 1))
    assert outcome(golden, smeared) == "pass"
    assert outcome(board(max_roughness=0.02), smeared) == "unlike_reference"
    faulty = cv2.blur(drawn({"capacitor_2": None}), (7, 1))
    assert outcome(board(max_roughness=0.02), faulty) == [("missing_part", "capacitor_2")]


def test_a_date_code_that_differs_among_the_good_boards_is_allowed_but_the_part_must_be_there(golden):
    def dated(text):
        return drawn({"ic_1": {"text": text}})

    several = board(photos={"1": drawn(), "2": shot(dated("B3 k"), 1), "3": shot(dated("K9 m"), 2)})
    assert outcome(golden, shot(dated("E5 h")))[0][1] == "ic_1"
    assert outcome(several, shot(dated("E5 h"))) == "pass"
    assert outcome(several, shot(drawn({"ic_1": None}))) == [("missing_part", "ic_1")]


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(lambda: drawn(belt=(200, 190, 170)), id="another belt, seen through a hole"),
        pytest.param(lambda: with_light(drawn(), 50, 110), id="sheen"),
        pytest.param(lambda: cv2.resize(drawn(), None, fx=1.3, fy=1.3), id="nearer"),
        pytest.param(lambda: cv2.GaussianBlur(drawn(), (0, 0), 1.5), id="a little soft"),
        pytest.param(lambda: drawn() // 3, id="dim"),
        pytest.param(lambda: drained(drawn()), id="grey"),
    ],
)
def test_what_is_no_fault_passes(golden, frame):
    assert outcome(golden, frame()) == "pass"


def covered(image):
    image[80:190, 110:340] = (200, 160, 140)
    return image


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (lambda: np.full((400, 600, 3), 90, np.uint8), "no_board"),
        (lambda: shot(drawn(design=1)), "other_board"),
        (lambda: drawn()[:40], "too_small"),
        (lambda: drawn()[:, 160:], "out_of_frame"),
        (lambda: with_light(drawn(), 600, 45), "glare"),
        (lambda: covered(drawn()), "covered"),
        (lambda: cv2.GaussianBlur(drawn(), (0, 0), 3.6), "blurred"),
        (lambda: drawn() // 9, "too_dark"),
    ],
)
def test_a_board_that_cannot_be_seen_whole_is_not_inspectable(golden, frame, reason):
    assert outcome(golden, frame()) == reason


@pytest.mark.parametrize("seed", range(3))
def test_a_mirror_image_is_not_the_board(golden, seed):
    assert outcome(golden, shot(drawn()[:, ::-1].copy(), seed)) in ("other_board", "unlike_reference")


def test_coverage_is_the_share_in_sight_and_a_fault_there_still_fails(golden):
    inspection = judge(golden, drawn({"resistor_1": None})[:, :280].copy())
    assert 0.35 < inspection.coverage < 0.55
    assert [finding.measures["part"] for finding in inspection.findings] == ["resistor_1"]


@settings(max_examples=25)
@given(SEEDS, st.integers(0, 500), st.integers(0, 380), st.integers(24, 400), st.integers(0, 255))
def test_a_board_with_a_missing_part_never_passes_whatever_else_hides_some_of_it(
    golden, seed, x, y, side, tone
):
    frame = drawn({"capacitor_4": None})
    frame[y : y + side, x : x + side] = tone
    assert outcome(golden, shot(frame, seed)) != "pass"


def test_a_large_board_is_compared_at_half_size_and_measured_in_whole_pixels():
    def large(changes=None):
        return cv2.resize(drawn(changes), None, fx=3.5, fy=3.5)

    golden = Board(taught({"good": large()}, []), ComponentsSettings().tolerances, namer())
    (finding,) = judge(golden, large({"capacitor_3": None})).findings
    x, y, width, height = finding.box
    assert golden.layout.scale == 0.5
    assert (x + width / 2, y + height / 2) == pytest.approx((3.5 * 250, 3.5 * 100), abs=8)


@pytest.mark.parametrize("order", [1, -1])
def test_a_faulty_board_does_not_pass_with_a_good_one_beside_it(golden, order):
    assert outcome(golden, np.hstack([drawn(), drawn({"ic_1": None})][::order])) != "pass"
    assert outcome(golden, np.hstack([drawn(), drawn()])) == "several_boards"
    assert outcome(golden, np.hstack([drawn(), drawn()[:, :300]])) == "pass"


def test_the_parts_that_are_in_their_places_are_listed_where_they_lie_in_the_frame(golden):
    frame = np.pad(drawn({"resistor_1": None}), ((30, 0), (20, 0), (0, 0)), "edge")
    fault, *present = judge(golden, frame, list_parts=True).findings
    assert fault.fails and not any(part.fails for part in present)
    assert {part.measures["part"]: (part.label, part.box) for part in present} == {
        name: (p.label, pytest.approx((p.box[0] + 20, p.box[1] + 30, *p.box[2:]), abs=1))
        for name, p in PARTS.items()
        if name != "resistor_1"
    }


def test_threads_get_what_one_thread_gets(golden):
    frames = [shot(drawn({name: None}), n) for n, name in enumerate(list(PARTS)[:4])]
    with ThreadPoolExecutor(4) as pool:
        together = [each.findings for each in pool.map(lambda frame: judge(golden, frame), frames)]
    assert together == [judge(golden, frame).findings for frame in frames]
