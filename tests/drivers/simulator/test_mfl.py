import itertools

import numpy as np
import pytest

from inspectd.drivers.simulator.mfl import MflScene
from inspectd.drivers.simulator.mfl.fields import Probe
from inspectd.drivers.simulator.mfl.welds import spiral_weld

PIT = np.zeros((64, 128), np.float32)
PIT[30:35, 61:68] = 1


def probe(**keys):
    return Probe(**{"mm_per_sample": 2, "mm_per_sensor": 4, "lift_off_mm": 5} | keys)


def test_the_axial_field_peaks_over_a_pit_between_two_weaker_dips():
    line = probe().field(PIT)[32]
    assert line.argmax() == 64 and -0.6 < line[:64].min() < -0.1
    assert line[54:64] == pytest.approx(line[74:64:-1], abs=1e-3)


def test_the_radial_field_changes_sign_over_a_pit():
    line = probe(tilt=np.pi / 2).field(PIT)[32]
    assert line[54:64] == pytest.approx(-line[74:64:-1], abs=1e-3) and abs(line).max() == pytest.approx(1)


def test_lift_off_broadens_the_field():
    near, far = (np.count_nonzero(probe(lift_off_mm=mm).field(PIT) > 0.5) for mm in (3, 20))
    assert far > 1.5 * near


@pytest.mark.parametrize("pitch", [150, -150])
def test_a_spiral_weld_runs_through_the_middle_of_its_boxes_with_the_sign_of_extra_metal(pitch):
    field, passes = spiral_weld(np.random.default_rng(0), (64, 400), probe(), 40, pitch, 2)
    assert sum(truth.box[2] for truth in passes) == 400
    assert all(field[y + h // 2, x + w // 2] < -0.3 for x, y, w, h in (truth.box for truth in passes))


def test_a_run_comes_in_chunks_that_overlap_with_a_weld_and_then_a_defect():
    (first, welds), (second, defects) = itertools.islice(MflScene(dead_sensors=3).frames(0), 2)
    assert np.array_equal(first.chunk.after, second.pixels[:, :128])
    assert (second.chunk.origin, second.chainage_m) == (512, 1.536)
    assert np.count_nonzero(~first.pixels.any(1)) == 3
    assert (welds[0].label, defects[0].label) == ("girth_weld", "defect")


def test_examples_show_every_label_within_their_frames_and_follow_the_seed():
    examples = list(itertools.islice(MflScene().examples(3), 40))
    assert {t.label for _, truths in examples for t in truths} == {"defect", "girth_weld", "spiral_weld"}
    for frame, truths in examples:
        rows, columns = frame.pixels.shape
        assert all(
            0 <= x < x + w <= columns and 0 <= y < y + h <= rows for x, y, w, h in (t.box for t in truths)
        )
    assert np.array_equal(next(MflScene().examples(3))[0].pixels, examples[0][0].pixels)
