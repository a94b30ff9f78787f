import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from inspectd.daemon.messages import Checkpoint
from inspectd.daemon.storage.journal import FORMAT, Journal, JournalReader
from inspectd.errors import InspectdError
from inspectd.events import decode
from inspectd.replay import ReplayRequest
from tests.daemon.samples import defect, result


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal #1?.sqlite"


def stored(path):
    events, after = [], 0
    with closing(JournalReader(path)) as reader:
        while (page := reader.page(ReplayRequest(after=after)))[0].through > after:
            events += map(decode, page[1])
            after = page[0].through
    return events


def test_seq_and_prev_go_on_after_reopening(path):
    books = Checkpoint(station="a", pipeline="test", cursor=b"\xff")
    with closing(Journal(path)) as journal:
        journal.append([result(), defect()], [books])
        first_id = journal.id
    with closing(Journal(path)) as journal:
        journal.append([result("b"), result()], [])
        assert (journal.id, journal.checkpoints()) == (first_id, [books])
    assert [(event.seq, event.prev) for event in stored(path)] == [(1, 0), (2, 0), (3, 0), (4, 1)]


def test_a_failed_commit_uses_up_no_seq_and_moves_no_cursor(path):
    with closing(Journal(path)) as journal:
        journal._db.execute("PRAGMA max_page_count = 20")
        with pytest.raises(sqlite3.OperationalError, match="full"):
            journal.append([result() for _ in range(1000)], [Checkpoint(station="a", pipeline="test")])
        journal.append([result()], [])
        assert journal.checkpoints() == []
    assert [(event.seq, event.prev) for event in stored(path)] == [(1, 0)]


def test_retention_takes_old_passes_first_and_defects_last_whatever_the_wall_clock_says(path):
    quota, pruned = 300_000, []
    with closing(Journal(path)) as journal:
        for step in range(120):
            time = f"{2100 - step}-01-01T00:00:00Z"
            journal.append(
                [*(result(time=time) for _ in range(20)), *(defect(time=time) for _ in range(10))], []
            )
            while batch := journal.prune(quota):
                pruned.append(batch)
            assert journal.bytes_used <= quota
            if step == 45:
                assert {kind for kind, _ in pruned} == {"pass"}
    kept = stored(path)
    assert sum(count for _, count in pruned) == 3600 - len(kept)
    assert [event.seq for event in kept[-60:]] == list(range(3541, 3601))
    defects = [event for event in kept if event.topic == "defect.a."]
    assert len(defects) > 0.8 * len(kept)
    assert [event.prev for event in defects[1:]] == [event.seq for event in defects[:-1]]


def test_a_newer_journal_is_refused_untouched(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA user_version = {FORMAT + 1}")
    before = path.read_bytes()
    with pytest.raises(InspectdError, match=f"has format {FORMAT + 1}"):
        Journal(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_journal_of_format_1_opens_whole(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name("format-1.sql").read_text())
    with closing(Journal(path)) as journal:
        (books,) = journal.checkpoints()
        assert (books.cursor, books.tracker) == (b"1", b"1")
        assert [event.seq for event in stored(path)] == list(range(1, journal.seq + 1))
    assert {event.topic for event in stored(path)} == {"status.a.", "result.a.", "defect.a.", "gap.a."}
