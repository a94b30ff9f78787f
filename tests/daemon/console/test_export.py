from pathlib import Path

import cv2
import numpy as np
import pytest

from inspectd import dataset
from inspectd.daemon.console import pictures
from inspectd.daemon.console.amendment import Verdict
from inspectd.daemon.console.export import INCOMPLETE, NO_PIXELS, UNDECIDED, UNSEEN, export
from inspectd.daemon.console.shelf import folder_name
from inspectd.dataset import Truth
from inspectd.errors import InspectdError
from inspectd.frame import Chunk
from tests.daemon.console.plant import BOX, NEW, OTHER, call, finding

RNG = np.random.default_rng(0)
FRAMES = {
    "12 bits": {"pixels": RNG.integers(0, 300, (48, 64), np.uint16), "full_scale": 4095},
    "16-bit colour": {"pixels": RNG.integers(0, 2**16, (48, 64, 3), np.uint16), "full_scale": 65535},
    "floats": {"pixels": RNG.normal(20, 1, (48, 64)).astype(np.float32), "full_scale": 150},
    "shot": {
        "pixels": RNG.integers(29_000, 29_200, (5, 48, 64), np.uint16),
        "full_scale": 65535,
        "times": np.array([-0.1, 0, 0.1, 0.25, 0.5]),
    },
}


@pytest.mark.parametrize("kind", FRAMES)
def test_training_reads_the_pixels_that_the_station_saw_and_people_see_them_stretched(plant, tmp_path, kind):
    made = FRAMES[kind]
    plant.review(name := plant.kept(**made), complete=True)
    export(plant.state, tmp_path / "set")
    frame = dataset.read(tmp_path / "set")[0].frame(shots=kind == "shot")
    assert (frame.pixels.dtype, frame.full_scale) == (made["pixels"].dtype, made["full_scale"])
    assert np.array_equal(frame.pixels, made["pixels"]) and np.array_equal(frame.times, made.get("times"))
    picture, _ = pictures.render(plant.state / "evidence/kept" / name, None)
    shown = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert shown.shape == (48, 64) and shown.std() > 30


def test_a_run_of_sensors_is_shown_as_its_pipeline_draws_it(plant):
    images = {"plot": lambda: np.zeros((9, 9), np.uint8), "leakage": lambda: np.full((48, 64), 7, np.uint8)}
    assert plant.desk.frame(plant.kept(images=images))["shown"] is None
    name = plant.kept(images=images, chunk=Chunk())
    assert plant.desk.frame(name)["shown"] == "leakage.png"
    for raw in (False, True):
        picture, _ = pictures.render(plant.state / "evidence/kept" / name, raw=raw)
        assert (cv2.imdecode(np.frombuffer(picture, np.uint8), 0) == 7).all() != raw


def test_only_frames_that_a_person_vouched_for_as_a_whole_go_in(plant, tmp_path):
    whole = plant.kept(finding(), finding(OTHER))
    plant.review(
        whole, call("relabelled", BOX, "pit"), call("missed", NEW, "crack"), others="rejected", complete=True
    )
    plant.review(plant.kept(), complete=True)
    plant.kept()
    for event in (
        plant.defects()[0],
        plant.defects(finding(), finding(OTHER))[0],
        plant.defects(evidence=False)[0],
    ):
        plant.desk.review_defect(event.seq, Verdict(decision="rejected"))
    plant.prune_everything()

    done = export(plant.state, tmp_path / "set")
    truths = [list(sample.truths) for sample in dataset.read(tmp_path / "set")]
    assert truths == [[Truth("pit", BOX), Truth("crack", NEW)], []]
    assert done.left_out == {INCOMPLETE: 1, UNDECIDED: 1, NO_PIXELS: 1}
    assert export(plant.state, tmp_path / "more", assume_complete=True).left_out == {
        UNDECIDED: 1,
        NO_PIXELS: 1,
    }


def test_a_frame_that_could_not_be_inspected_is_never_exported_as_clean(plant, tmp_path):
    plant.review(plant.kept(coverage=0), complete=True)
    plant.review(plant.kept(coverage=0), call("missed", NEW, "crack"), complete=True)
    done = export(plant.state, tmp_path / "set")
    assert (done.left_out, done.labels, done.clean) == ({UNSEEN: 1}, {"crack": 1}, 0)


def test_to_assume_that_a_frame_is_complete_makes_no_background_of_its_harmless_findings(plant, tmp_path):
    plant.review(plant.kept(finding(), finding(OTHER, "Weld", fails=False)), call("confirmed"))
    assert export(plant.state, tmp_path / "set", assume_complete=True).labels == {"spot": 1, "weld": 1}


def test_a_defect_that_is_marked_on_a_harmless_finding_takes_its_place(plant, tmp_path):
    name = plant.kept(finding(BOX, "dirt", fails=False), finding(OTHER, "joint", fails=False))
    plant.review(name, call("missed", (3, 3, 10, 11), "squat"), others="confirmed", complete=True)
    export(plant.state, tmp_path / "set")
    assert [truth.label for truth in dataset.read(tmp_path / "set")[0].truths] == ["squat", "joint"]


def test_frames_that_may_show_one_thing_share_a_group(plant, tmp_path):
    same = RNG.integers(0, 255, (48, 64), np.uint8)
    expected = [
        [plant.kept(finding(), id=n) for n in (10, 11, 15)],
        [plant.kept(id=16)],
        [plant.kept(finding(), id=21)],
        [plant.kept(finding(), id=12, station="b")],
        [folder_name(plant.defects(site="grows")[0]) for _ in range(2)],
        [plant.kept(finding(), chainage_m=m) for m in (50, 50.4)],
        [plant.kept(finding(chainage_m=82.5), chainage_m=m) for m in (80, 82)],
        [plant.kept(tag="SN-1") for _ in range(2)],
        [plant.kept(pixels=same, full_scale=255) for _ in range(2)],
    ]
    for name in (name for group in expected for name in group):
        plant.review(name, others="confirmed", complete=True)
    done = export(plant.state, tmp_path / "set", test_share=0.5)
    samples = iter(dataset.read(tmp_path / "set"))
    for group in expected:
        assert len({(sample.group, sample.split) for sample in (next(samples) for _ in group)}) == 1
    assert done.groups == len(expected)
    assert export(plant.state, tmp_path / "unrelated", reach=0).groups == len(expected) + 2


def test_the_shots_of_one_optic_share_a_group_however_far_apart(plant, tmp_path):
    for station in "aab":
        name = plant.kept(finding(), station=station, pipeline="optics")
        plant.review(name, others="confirmed", complete=True)
    assert export(plant.state, tmp_path / "set").groups == 2
    assert export(plant.state, tmp_path / "unrelated", reach=0).groups == 3


def test_a_frame_that_is_completed_later_renames_no_group(plant, tmp_path):
    early, late = (plant.kept(finding(), id=n) for n in (1, 2))
    plant.review(early, call("confirmed"))
    for name, out in ((late, "first"), (early, "second")):
        plant.review(name, others="confirmed", complete=True)
        export(plant.state, tmp_path / out)
    first, second = (
        {Path(s.group).name for s in dataset.read(tmp_path / out)} for out in ("first", "second")
    )
    assert first == second


def test_more_reviews_move_no_frame_between_splits(plant, tmp_path):
    splits = []
    for out in ("first", "second"):
        for _ in range(20):
            plant.review(plant.kept(), complete=True)
        export(plant.state, tmp_path / out, test_share=0.5)
        splits.append([sample.split for sample in dataset.read(tmp_path / out)])
    assert splits[0] == splits[1][:20] and set(splits[1]) == {"train", "test"}


def test_an_export_that_cannot_be_right_says_why_and_writes_nothing(plant, tmp_path):
    def refused(message, out="set", **options):
        with pytest.raises(InspectdError, match=message):
            export(plant.state, tmp_path / out, **options)
        assert not (tmp_path / "set").exists()

    refused("nothing has been reviewed")
    plant.review(plant.kept(finding(), station="left"), call("confirmed"))
    refused("1 because nobody marked them complete")
    plant.review(plant.kept(station="lens", pipeline="optics"), complete=True)
    refused("optics, test; choose with --pipeline")
    refused("did you mean `left`", stations=["lefd"])
    refused("already exists", out=plant.state, pipeline="optics")
    assert export(plant.state, tmp_path / "set", stations=["lens"]).clean == 1
