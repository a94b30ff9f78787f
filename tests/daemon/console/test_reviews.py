import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from inspectd.daemon.console.amendment import Refused, Verdict
from inspectd.daemon.console.desk import Desk, FrameFilter
from inspectd.daemon.console.listing import Filter
from inspectd.daemon.console.reviews import FORMAT, Reviews
from inspectd.daemon.console.shelf import Missing, folder_name
from inspectd.daemon.storage.evidence import EvidenceStore
from inspectd.errors import InspectdError
from inspectd.events import FrameRef
from tests.daemon.console.plant import BOX, NEW, OTHER, call, finding, opened
from tests.daemon.samples import result


def states(plant, **wanted):
    return [(row["event"].seq, row["review"]) for row in plant.desk.defects(Filter(**wanted))["defects"]]


def test_a_defect_is_confirmed_relabelled_rejected_and_undone(plant):
    (event,) = plant.defects()
    for decision, label, stored in [
        ("confirmed", None, "spot"),
        ("relabelled", "  Deep  Pit ", "deep pit"),
        ("rejected", None, None),
        ("unreviewed", None, None),
    ]:
        shown = plant.desk.review_defect(event.seq, Verdict(decision=decision, label=label))
        assert (shown["review"], shown["review_label"]) == (decision, stored)
        assert states(plant, review=decision) == [(event.seq, decision)]
        assert [(row["review"], row["count"]) for row in plant.desk.summary()["counts"]] == [(decision, 1)]


def test_a_frame_is_complete_only_while_each_finding_has_a_decision(plant):
    name = plant.kept(finding(), finding(OTHER))
    with pytest.raises(Refused, match="1 of the frame's findings"):
        plant.review(name, call("confirmed"), complete=True)
    assert plant.desk.frame(name)["calls"] == []
    assert plant.review(name, call("confirmed"), others="rejected", complete=True)["review"] == "complete"
    assert plant.review(name, call("unreviewed"))["review"] == "partial"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (call("confirmed", NEW), "no finding has the box"),
        (call("missed", (60, 40, 10, 10), "pit"), "not inside the frame of 64×48"),
        (call("missed", (5, 5, 0, 3), "pit"), "is empty"),
        (call("missed", NEW), "expected a `label`"),
        (call("relabelled", BOX, "=1+1"), "starts with a letter or digit"),
    ],
)
def test_a_call_that_cannot_be_right_is_refused_and_protects_nothing(plant, wrong, message):
    with pytest.raises(Refused, match=message):
        plant.review(plant.kept(finding()), wrong)
    assert plant.evidence.count == 1


def test_a_defect_without_evidence_can_be_judged_but_its_frame_cannot(plant):
    (event,) = plant.defects(evidence=False)
    shown = plant.desk.review_defect(event.seq, Verdict(decision="rejected"))
    assert (shown["review"], shown["frame"]["name"]) == ("rejected", None)


def test_a_kept_frame_and_its_defect_share_one_review_whichever_comes_first(plant):
    name = plant.kept(finding(), id=7)
    plant.review(name, call("rejected"))
    (event,) = plant.defects(ref=FrameRef(acquisition=1, id=7))
    assert states(plant) == [(event.seq, "rejected")]
    assert [review.defect_ids for review in plant.desk.reviews.all()] == [[event.defect_id]]
    plant.desk.review_defect(event.seq, Verdict(decision="confirmed"))
    assert [c.decision for c in plant.desk.frame(name)["calls"]] == ["confirmed"]
    assert plant.desk.frames(FrameFilter())["total"] == 1


def test_a_review_and_its_evidence_outlive_pruning_restarts_and_the_index(plant):
    (reviewed,), (other,) = plant.defects(), plant.defects()
    kept, unseen = plant.kept(), plant.kept()
    plant.desk.review_defect(reviewed.seq, Verdict(decision="confirmed"))
    plant.review(kept, call("missed", NEW, "pit"))
    assert EvidenceStore(plant.state).count == 2  # as a daemon with no console finds it
    plant.prune_everything()
    for _ in range(2):
        assert states(plant) == [(reviewed.seq, "confirmed")]
        assert plant.desk.defect(reviewed.seq)["frame"]["size"] == (64, 48)
        assert plant.desk.frame(kept)["review"] == "partial"
        plant.desk.close()
        (plant.state / "console-index.sqlite").write_bytes(b"damaged" * 1000)
        plant.reopen_desk()
    assert all((plant.state / path).exists() for path in reviewed.evidence.values())
    for gone in (unseen, folder_name(other)):
        with pytest.raises(Missing):
            plant.desk.frame(gone)


def test_a_full_disk_gives_up_only_unreviewed_evidence(plant, monkeypatch):
    reviewed, other = plant.kept(), plant.kept()
    plant.review(reviewed, complete=True)
    monkeypatch.setattr("inspectd.daemon.storage.space.JOURNAL_NEEDS", 2**60)
    while plant.storage.make_room():
        pass
    assert [path.name for path in (plant.state / "evidence/kept").iterdir()] == [reviewed] != [other]


def test_evidence_that_is_pruned_as_it_is_reviewed_leaves_no_review(plant):
    name = plant.kept()
    with closing(Desk(plant.state, lambda _: plant.evidence.delete_oldest())) as plant.desk:
        with pytest.raises(Missing, match="pruned"):
            plant.review(name, complete=True)
        assert list(plant.desk.reviews.all()) == []


def test_a_new_journal_inherits_no_review_by_its_numbers(tmp_path):
    with opened(tmp_path) as plant:
        (old,) = plant.defects()
        plant.desk.review_defect(old.seq, Verdict(decision="rejected"))
    for file in tmp_path.glob("journal.sqlite*"):
        file.unlink()
    with opened(tmp_path) as plant:
        (new,) = plant.defects()
        assert (new.seq, new.frame) == (old.seq, old.frame)
        assert states(plant) == [(new.seq, "unreviewed")]
        assert plant.desk.frame(folder_name(old))["review"] == "partial"


@pytest.mark.parametrize("results", ["kept", "pruned"])
def test_evidence_from_before_there_were_sheets_is_reviewed_from_its_events(plant, results):
    judged, unrelated = result(verdict="fail"), result("b", "fail")
    judged.findings, judged.model, judged.chainage_m = [finding(), finding(OTHER), finding(NEW)], "old@1", 7.5
    plant.journal.append([judged, unrelated] if results == "kept" else [unrelated], [])
    shot = {"pixels": np.zeros((3, 48, 64), np.uint16), "times": np.arange(3.0)}
    images = {"enhanced": lambda: np.zeros((48, 64), np.uint8), "cooling": lambda: np.zeros((9, 9), np.uint8)}
    first, _ = plant.defects(finding(), finding(OTHER), ref=judged.frame, images=images, **shot)
    name = folder_name(first)
    (plant.state / "evidence" / name / "frame.json").unlink()
    plant.review(name, others="confirmed", complete=True)
    plant.prune_everything()
    frame = plant.desk.frame(name)
    assert (frame["size"], frame["shown"]) == ((64, 48), "enhanced.png")
    assert ([found.box for found in frame["findings"]], frame["model"], frame["chainage_m"]) == (
        ([BOX, OTHER, NEW], "old@1", 7.5) if results == "kept" else ([BOX, OTHER], None, None)
    )


def test_a_harmless_finding_does_not_hide_a_defect_with_the_same_box(plant):
    name = plant.kept(finding(label="extra_part"), finding(label="resistor", fails=False))
    assert [found.label for found in plant.desk.frame(name)["findings"]] == ["extra_part"]


@pytest.mark.parametrize("newer", [True, False])
def test_reviews_that_cannot_be_read_are_left_as_they_are(tmp_path, newer):
    path = tmp_path / "reviews.sqlite"
    if newer:
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    else:
        path.write_bytes(b"damaged" * 1000)
    before = path.read_bytes()
    with pytest.raises(InspectdError, match="left them as they are"):
        Reviews(path)
    assert path.read_bytes() == before


def test_reviews_of_format_1_open_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "reviews.sqlite")) as db:
        db.executescript(Path(__file__).with_name("reviews-format-1.sql").read_text())
    with opened(tmp_path) as plant:
        with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db, db:
            db.execute("UPDATE journal SET id = 'fixture'")
        plant.reopen_desk()
        first, second = plant.desk.reviews.all()
        assert [(c.box, c.decision, c.label) for c in first.calls] == [
            (BOX, "relabelled", "pit"),
            (NEW, "missed", "crack"),
            (OTHER, "rejected", None),
        ]
        assert (first.complete, first.folder, first.defect_ids) == (
            True,
            "000000001-a-1-100",
            ["100-0", "100-1"],
        )
        assert (second.progress, second.folder) == ("partial", None)
        assert states(plant) == [(3, "confirmed"), (2, "rejected"), (1, "relabelled")]
