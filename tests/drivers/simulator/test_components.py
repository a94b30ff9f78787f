import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd.drivers.simulator.components import BOARD_MM, ComponentsScene
from inspectd.drivers.simulator.components.board import draw
from inspectd.drivers.simulator.components.design import FAULTS, lay_out, misassembled
from inspectd.pipelines.components.boxes import corners, overlaps
from inspectd.pipelines.components.labels import FIVE

SMALL = {"width": 480, "height": 360}


def take(frames, count):
    return list(itertools.islice(frames, count))


def test_the_same_seed_gives_the_same_boards():
    first, again, other = (next(ComponentsScene(**SMALL).examples(seed))[0].pixels for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_examples_show_the_five_classes_inside_the_frame_and_apart_from_each_other():
    labels = set()
    for frame, truths in take(ComponentsScene(**SMALL).examples(0), 6):
        boxes = corners(truth.box for truth in truths)
        assert frame.pixels.shape == (360, 480, 3)
        assert boxes.min() >= 0 and (boxes[:, 2:] <= (480, 360)).all()
        assert (overlaps(boxes, boxes) - np.eye(len(boxes))).max() < 0.15
        labels |= {truth.label for truth in truths}
    assert labels >= {*FIVE, "pads"}


def test_a_line_starts_with_good_boards_and_soon_shows_a_fault():
    boards = take(ComponentsScene(**SMALL).frames(5), 4)
    assert [[truth.label for truth in truths] for _, truths in boards] == [[], [], [], ["missing_part"]]


@pytest.mark.parametrize(("share", "faults"), [(0, []), (1, list(FAULTS))])
def test_the_faulty_share_can_be_none_or_all(share, faults):
    boards = take(ComponentsScene(**SMALL, faulty_share=share, turn_degrees=180).frames(0), 5)
    assert [truth.label for _, truths in boards for truth in truths] == faults


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(FAULTS))
def test_a_fault_changes_the_board_at_its_site_and_nowhere_else(seed, fault):
    rng, scale = np.random.default_rng(seed), 8
    design = lay_out(rng, *BOARD_MM)
    parts, site = misassembled(design, fault, rng)
    changed = abs(draw(design, parts, scale).astype(int) - draw(design, design.fitted, scale)).max(2) > 10
    ys, xs = np.nonzero(changed)
    assert len(xs) > 5
    assert np.hypot(xs / scale - site.x, ys / scale - site.y).max() < site.package.length + 2
