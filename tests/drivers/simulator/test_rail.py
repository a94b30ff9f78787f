import itertools

from inspectd.drivers.simulator.rail import RailScene


def test_a_run_is_mostly_sound_with_an_early_defect_and_a_joint():
    run = list(itertools.islice(RailScene(width=480, height=360).frames(0), 50))
    defective = [n for n, (_, truths) in enumerate(run) if any(t.label == "defect" for t in truths)]
    assert defective[0] < RailScene.fps
    assert len(defective) < 8
    assert [t.label for _, truths in run for t in truths].count("joint") == 2
    assert [frame.chainage_m for frame, _ in run] == list(range(50))


def test_sound_track_has_no_defect():
    run = itertools.islice(RailScene(width=320, height=320, defect_rate=0).frames(0), 20)
    assert "defect" not in {truth.label for _, truths in run for truth in truths}


def test_examples_have_every_label_inside_their_frames():
    labels = set()
    for frame, truths in itertools.islice(RailScene(width=320, height=320).examples(0), 60):
        for truth in truths:
            x, y, width, height = truth.box
            assert frame.pixels[y : y + height, x : x + width].shape == (height, width)
            labels.add(truth.label)
    assert labels == {"defect", "joint", "dirt"}
