import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inspectd.pipelines.components.boxes import corners, overlaps, strongest
from inspectd.pipelines.components.naming import CONTEXT, HEIGHT, WIDTH, placements, window
from inspectd.pipelines.components.pyramid import Pyramid

BOXES = st.tuples(st.integers(0, 200), st.integers(0, 200), st.integers(8, 150), st.integers(8, 150))


def test_overlap_is_intersection_over_union():
    others = corners([(0, 0, 10, 10), (5, 0, 10, 10), (10, 10, 5, 5)])
    assert np.allclose(overlaps(others[:1], others), [[1, 1 / 3, 0]])


@given(st.lists(BOXES, max_size=12))
def test_suppression_leaves_no_two_boxes_on_one_part_and_drops_none_without_cause(rectangles):
    boxes = corners(rectangles)
    kept = strongest(boxes, np.linspace(0.1, 0.9, len(boxes)), 0.3)
    assert (overlaps(boxes[kept], boxes[kept]) - np.eye(len(kept)) < 0.301).all()
    assert (overlaps(boxes, boxes[kept]).max(1, initial=0) > 0.299).all()


@given(BOXES, st.sampled_from([(1, 1), (-1, -1)]))
def test_a_part_of_any_size_and_direction_fills_the_middle_of_its_window(box, flip):
    x, y, width, height = box
    rgb = np.zeros((600, 600, 3), np.uint8)
    rgb[100 + y :][:height, 100 + x :][:, :width] = 255
    place = placements(corners([box]) + 100, np.array([flip]))[0]
    part = window(Pyramid(rgb), place)[..., 0] / 255
    assert abs(part.mean() * CONTEXT**2 - 1) < 0.05
    assert np.allclose(np.argwhere(part > 0.5).mean(0) + 0.5, (HEIGHT / 2, WIDTH / 2), atol=0.6)
