import cv2
import numpy as np
import pytest

from inspectd.dataset import Truth
from inspectd.drivers.simulator.components import ComponentsScene
from inspectd.errors import InspectdError
from inspectd.frame import Frame
from inspectd.pipelines.components.boxes import corners
from inspectd.pipelines.components.colour import colours
from inspectd.pipelines.components.evaluation import Tally
from inspectd.pipelines.components.labels import FIVE
from inspectd.pipelines.components.parts import SHIPPED, PartSettings, cut_out
from inspectd.settings import parse


@pytest.fixture(scope="module", params=["detector", "mfie"])
def finder(request):
    return PartSettings(method=request.param, device="cpu").part_finder()


@pytest.fixture(scope="module")
def default():
    return PartSettings(device="cpu").part_finder()


@pytest.fixture(scope="module")
def board():
    frame, truths = next(ComponentsScene(width=800, height=600).examples(1000))
    return frame.pixels, truths


def figures(truths, found):
    (tally := Tally()).add(truths, found)
    return tally.figures(0)


def test_the_parts_of_a_new_board_are_found_and_named(finder, board):
    rgb, truths = board
    result = figures(truths, found := finder.find(rgb))
    assert result["recall"] > 0.8 and result["precision"] > 0.8
    assert not any(part.fails for part in found)


def test_tiny_parts_are_found_in_a_corner_of_a_large_frame(default, board):
    rgb, truths = board
    scale = 12 / min(max(truth.box[2:]) for truth in truths if truth.label == "resistor")
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.full((1944, 2592, 3), 60, np.uint8)
    frame[: small.shape[0], : small.shape[1]] = small
    shrunk = [Truth(truth.label, tuple(round(side * scale) for side in truth.box)) for truth in truths]
    assert figures(shrunk, default.find(frame))["recall"] > 0.75


def test_crops_are_named_alone_or_in_place(finder, board):
    rgb, truths = board
    truths = [truth for truth in truths if truth.label in FIVE]
    boxes = corners(truth.box for truth in truths)
    for names in (finder.name(cut_out(rgb, boxes)), finder.name_at(rgb, boxes)):
        assert np.mean([label == truth.label for (label, _), truth in zip(names, truths, strict=True)]) > 0.85
    assert finder.name([]) == finder.name_at(rgb, boxes[:0]) == []


def test_a_small_frame_is_taken_for_one_part(finder, board):
    rgb, truths = board
    chips = (truth.box for truth in truths if truth.label == "resistor" and max(truth.box[2:]) < 100)
    crop = cut_out(rgb, corners(chips))[0]
    assert [(part.label, part.corners) for part in finder.find(crop)] == [
        ("resistor", (0, 0, *crop.shape[1::-1]))
    ]


@pytest.mark.parametrize("shape", [(1, 500), (500, 3), (300, 300)])
def test_a_blank_frame_of_any_shape_has_no_parts(finder, shape):
    assert finder.find(np.full((*shape, 3), 90, np.uint8)) == []


def test_a_deep_or_grey_frame_gives_the_same_bytes(board):
    rgb = board[0]
    assert np.array_equal(colours(Frame(pixels=rgb.astype(np.uint16) * 16, full_scale=4080)), rgb)
    assert np.array_equal(colours(Frame(pixels=rgb[..., 1], full_scale=255)), rgb[..., [1, 1, 1]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": SHIPPED["mfie"]}, "for the method `mfie`, not for `detector`"),
        ({"method": "mfie", "model": SHIPPED["detector"]}, "for the method `detector`, not for `mfie`"),
        ({"finder": SHIPPED["detector"]}, "`finder` is for the method `mfie`"),
    ],
)
def test_a_model_in_the_wrong_place_is_refused(keys, message):
    with pytest.raises(InspectdError, match=message):
        parse(PartSettings, keys).part_finder()


def test_a_fast_search_finds_the_parts_of_a_large_frame_at_half_size(board):
    rgb, truths = board
    doubled = [Truth(truth.label, tuple(2 * side for side in truth.box)) for truth in truths]
    found = PartSettings(device="cpu", search="fast").part_finder().find(cv2.resize(rgb, None, fx=2, fy=2))
    assert figures(doubled, found)["recall"] > 0.7
