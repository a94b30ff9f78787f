import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings, arrivals, inotify
from inspectd.errors import SourceError
from tests.drivers.files.media import clip, film, mark, marks, take

SETTLE_S = 0.02
QUIET_S = 0.1


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(arrivals, "TICK_S", 0.002)


@pytest.fixture
def hot(tmp_path):
    (tmp_path / "hot").mkdir()
    return tmp_path / "hot"


@contextmanager
def watching(hot, cursor=None, shots=False, settle_s=SETTLE_S):
    opening = Opening(folder=hot.parent / "state", cursor=cursor, shots=shots)
    with closing(FilesSettings(path=hot, watch=True, settle_s=settle_s).open(opening)) as driver:
        yield driver.frames()


def quiet(items):
    return take(items, 1, QUIET_S) == []


def drop(path, value):
    """Every file has the same size and the same old time, as after unpacking an archive."""
    os.utime(mark(path, value), (1e9, 1e9))


def test_files_come_once_in_their_order_of_arrival(hot):
    with watching(hot) as items:
        for value, name in enumerate(["b.bmp", "a.bmp", "new/deep/a.bmp", "a.bmp"]):
            drop(hot / name, value)
            assert marks(take(items, 1)) == [value]
        (hot / "b.bmp").chmod(0o600)
        (hot / "Thumbs.db").write_text("stray")
        assert quiet(items)


def test_the_same_file_dropped_again_is_inspected_again(hot):
    with watching(hot) as items:
        for _ in range(2):
            drop(hot / "a.bmp", 1)
            assert marks(take(items, 1)) == [1]
            (hot / "a.bmp").unlink()


def test_clearing_out_an_archived_folder_does_not_touch_its_successor(hot):
    with watching(hot) as items:
        for value in (1, 2):
            drop(hot / "part" / "a.bmp", value)
            assert marks(take(items, 1)) == [value]
            if value == 1:
                (hot / "part").rename(hot.parent / "archive")
        shutil.rmtree(hot.parent / "archive")
        assert quiet(items)


def test_a_file_that_its_writer_holds_open_is_awaited(hot):
    data = mark(hot.parent / "a.bmp", 5).read_bytes()
    with watching(hot) as items:
        assert quiet(items)
        with (hot / "a.bmp").open("wb", buffering=0) as file:
            file.write(data[:-64] + bytes(64))  # Its room is reserved, so it would decode.
            assert quiet(items)
            file.seek(0)
            file.write(data)
        assert marks(take(items, 1)) == [5]


@pytest.mark.parametrize(("name", "count"), [("a.png", 1), ("a.mkv", 20)])
def test_a_file_whose_writer_has_paused_is_awaited(hot, monkeypatch, name, count):
    monkeypatch.setattr(arrivals, "PATIENCE", 1000)
    whole = hot.parent / name
    data = (mark(whole, 5) if count == 1 else film(whole, clip(count))).read_bytes()
    (hot / name).write_bytes(data[: len(data) * 2 // 3])
    mark(hot / "b.png", 6)
    with watching(hot) as items:
        assert marks(take(items, 1)) == [6]
        (hot / name).write_bytes(data)
        assert [(item.source, hasattr(item, "pixels")) for item in take(items, count)] == [
            (str(hot / name), True)
        ] * count
        assert quiet(items)


def test_a_file_that_stays_corrupt_is_one_gap(hot):
    (hot / "a.png").touch()
    with watching(hot) as items:
        (lost,) = take(items, 1)
        assert (lost.source, lost.detail) == (str(hot / "a.png"), "the file is empty")
    with watching(hot, lost.cursor) as items:
        assert take(items, 1, 15 * SETTLE_S) == []


def test_a_file_removed_or_overwritten_in_the_backlog_is_a_gap(hot):
    for value in range(3):
        mark(hot / f"{value}.png", value)
    with watching(hot) as items:
        assert marks(take(items, 1)) == [0]
        (hot / "1.png").unlink()
        mark(hot / "2.png", 9)
        assert marks(take(items, 3)) == ["removed", "removed", 9]


def test_sweeps_find_what_the_kernel_does_not_report(hot, monkeypatch):
    monkeypatch.setattr(inotify.Inotify, "watch", lambda *_: None)
    monkeypatch.setattr(arrivals, "SWEEP_SHARE", 1)
    with watching(hot) as items:
        assert quiet(items)
        drop(hot / "share" / "a.bmp", 1)
        assert marks(take(items, 1)) == [1]


def test_a_share_that_was_away_is_not_inspected_again(hot):
    drop(hot / "a.bmp", 1)
    with watching(hot) as items:
        (frame,) = take(items, 1)
        hot.rename(hot.parent / "away")
        with pytest.raises(SourceError, match="No such file"):
            take(items, 1)
    hot.mkdir()
    with watching(hot, frame.cursor) as items:
        assert quiet(items)
    (hot.parent / "away").rename(hot)
    with watching(hot, frame.cursor) as items:
        assert quiet(items)


def test_a_folder_of_images_is_one_shot_once_it_is_quiet(hot):
    with watching(hot, shots=True, settle_s=0.4) as items:
        for value in range(6):
            mark(hot / "plate" / f"{value}.png", value)
            assert quiet(items)
        (shot,) = take(items, 1)
        assert shot.pixels[:, 0, 0].tolist() == list(range(6))


def test_a_log_beside_the_images_does_not_hold_up_their_shot(hot):
    for value in range(3):
        mark(hot / f"{value}.png", value)
    with watching(hot, shots=True, settle_s=0.2) as items, (hot / "log.txt").open("wb", buffering=0) as log:
        next(items)
        log.write(b"started")
        (shot,) = take(items, 1)
    assert shot.count == 3


def test_files_found_together_are_read_in_natural_order_however_slow_the_sweep(hot, monkeypatch):
    paths = [str(mark(hot / f"{value}.png", value)) for value in range(4)]

    def slow_walk(*_):
        for path in reversed(paths):
            time.sleep(SETTLE_S)
            yield path

    monkeypatch.setattr(arrivals, "walk", slow_walk)
    with watching(hot, settle_s=3 * SETTLE_S) as items:
        assert marks(take(items, 4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("way", ["in place", "by renaming", "by deleting"])
def test_a_file_that_is_rewritten_too_fast_to_settle_is_a_gap(hot, monkeypatch, way):
    monkeypatch.setattr(arrivals, "PATIENCE", 0.5)
    mark(hot / "a.bmp", 1)
    with watching(hot, settle_s=0.2) as items:
        (first,) = take(items, 1)
        deadline, lost = time.monotonic() + 5, None
        while not lost and time.monotonic() < deadline:
            if way == "by deleting":
                (hot / "live.bmp").unlink(missing_ok=True)
            if way == "by renaming":
                mark(hot.parent / "next.bmp", 2).rename(hot / "live.bmp")
            else:
                mark(hot / "live.bmp", 2)
            lost = next(items)
        assert (lost.reason, lost.source, lost.cursor) == ("overwritten", str(hot / "live.bmp"), first.cursor)
        assert marks(take(items, 1)) == [2]


def test_a_file_that_keeps_growing_is_no_gap(hot, monkeypatch):
    monkeypatch.setattr(arrivals, "PATIENCE", 0.01)
    data = mark(hot.parent / "a.bmp", 5).read_bytes()
    with watching(hot, settle_s=0.5) as items:
        for start in range(0, len(data), 100):
            with (hot / "a.bmp").open("ab") as file:
                file.write(data[start : start + 100])
            assert take(items, 1, 0.01) == []
        assert marks(take(items, 1)) == [5]


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.sets(st.sampled_from("abcd")), st.integers(0, 4), st.integers(0, 4)), max_size=4)
)
def test_restarts_neither_skip_nor_repeat(tmp_path_factory, rounds):
    """Each round drops files, reads some, and commits fewer than it read."""
    hot = tmp_path_factory.mktemp("case") / "hot"
    hot.mkdir()
    dropped, committed, cursor = [], [], None
    for names, reading, committing in [*rounds, (set(), 99, 99)]:
        for name in sorted(names - {name for value, name in enumerate(dropped) if value not in committed}):
            drop(hot / f"{name}.bmp", len(dropped))
            dropped.append(name)
        with watching(hot, cursor, settle_s=0.005) as items:
            for item in take(items, min(reading, len(dropped) - len(committed)))[:committing]:
                committed += marks([item])
                cursor = item.cursor
    assert sorted(committed) == list(range(len(dropped)))


STATION = """
import sys
from pathlib import Path
from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings

hot, cursor = Path(sys.argv[1]), bytes.fromhex(sys.argv[2]) or None
opening = Opening(folder=hot.parent / "state", cursor=cursor)
for frame in filter(None, FilesSettings(path=hot, watch=True, settle_s=0.01).open(opening).frames()):
    print(frame.pixels.flat[0], frame.cursor.hex(), flush=True)
"""


def test_a_killed_station_goes_on_after_its_last_committed_frame(hot):
    committed, cursor = [], ""
    for first, commits in [(200, 41), (100, 92), (0, 167)]:
        for value in range(first, first + 100, 4):
            np.save(hot / f"{value}.npy", np.arange(value, value + 4, dtype="u2").repeat(25).reshape(4, 5, 5))
        command = [sys.executable, "-c", STATION, str(hot), cursor]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as station:
            try:
                for _ in range(commits):
                    value, cursor = station.stdout.readline().split()
                    committed.append(int(value))
            finally:
                station.kill()
    assert sorted(committed) == list(range(300))


def test_an_idle_driver_shows_that_it_is_alive(hot):
    with watching(hot) as items:
        started = time.monotonic()
        assert [next(items) for _ in range(3)] == [None] * 3
        assert time.monotonic() - started < 3
