import itertools

import numpy as np

from inspectd.drivers.simulator.rail import RailScene


def test_a_run_is_mostly_sound_with_an_early_defect_and_a_joint():
    run = list(itertools.islice(RailScene(width=480, height=360).frames(0), 100))
    defective = [n for n, (_, truths) in enumerate(run) if any(t.label == "defect" for t in truths)]
    assert defective[0] < RailScene.fps
    assert len(defective) < 20
    assert [t.label for _, truths in run for t in truths].count("joint") in (1, 2)
    (first, _), (second, _) = run[:2]
    moved = round((second.chainage_m - first.chainage_m) / 0.072 * 80)
    assert moved == 288 and np.array_equal(first.pixels[moved:], second.pixels[:-moved])


def test_sound_track_has_no_defect():
    run = itertools.islice(RailScene(width=320, height=320, defects_per_m=0).frames(0), 20)
    assert "defect" not in {truth.label for _, truths in run for truth in truths}


def test_examples_have_every_label_inside_their_frames():
    labels = set()
    for frame, truths in itertools.islice(RailScene(width=320, height=320).examples(0), 60):
        for truth in truths:
            x, y, width, height = truth.box
            assert frame.pixels[y : y + height, x : x + width].shape == (height, width)
            labels.add(truth.label)
    assert labels == {"defect", "joint", "dirt"}
