import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings, shots
from inspectd.drivers.files.folder import natural
from inspectd.errors import SourceError
from tests.drivers.files.media import mark, marks, noise, read, take


@pytest.fixture
def folder(tmp_path):
    """Frames 1 to 6, of which 3 to 5 are in a stack."""
    for value in (1, 2, 6):
        mark(tmp_path / "in" / f"f{value}.png", value)
    np.save(tmp_path / "in" / "f3.npy", np.arange(3, 6, dtype=np.uint8).repeat(64).reshape(3, 8, 8))
    return tmp_path / "in"


def test_files_come_in_natural_order_and_strays_are_passed_over(tmp_path):
    names = [
        "frame.png",
        "Frame2.PNG",
        "frame10.Tif",
        "钢轨 1.bmp",
        "run2/a.png",
        "run2/x/a.png",
        "run10/a.png",
    ]
    for value, name in enumerate(names):
        mark(tmp_path / name, value)
    for name in ["._a.png", ".cache/a.png", "__MACOSX/a.png", "a.png.part", "a.png.crdownload", "a.png~"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes((tmp_path / "frame.png").read_bytes())
    for name in ["Thumbs.db", ".DS_Store", "desktop.ini", "SOURCE.md", "notes.txt", "LICENSE"]:
        (tmp_path / name).write_text("not an image")
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "run2" / "loop").symlink_to(tmp_path)
    frames = read(tmp_path)
    assert marks(frames) == list(range(7))
    assert [frame.source for frame in frames] == [str(tmp_path / name) for name in names]
    assert FilesSettings(path=tmp_path).open(Opening()).total == 7


@given(st.lists(st.tuples(st.integers(0, 10**20), st.integers(0, 999)), unique=True))
def test_numbers_in_names_sort_by_value(numbers):
    paths = {f"/run{run}/f{frame:02}.png": (run, frame) for run, frame in numbers}
    assert [paths[path] for path in sorted(paths, key=natural)] == sorted(numbers)


def test_a_broken_link_is_a_gap(folder):
    (folder / "f0.png").symlink_to("nowhere.png")
    assert marks(read(folder)) == ["removed", 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("absent", {}, "absent: No such file"),
        ("Thumbs.db", {}, r"Thumbs\.db: this is not a format"),
        ("", {}, "no image, stack or video in this folder"),
        ("Thumbs.db", {"watch": True}, "needs a folder"),
        ("pipe.png", {}, "a pipe or a device"),
    ],
)
def test_a_path_with_nothing_to_read_is_an_error(tmp_path, name, settings, message):
    (tmp_path / "Thumbs.db").write_text("thumbnails")
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(SourceError, match=message):
        FilesSettings(path=tmp_path / name, **settings).open(Opening())


def test_a_disk_that_goes_away_is_an_error_and_costs_no_file(tmp_path, folder):
    items = FilesSettings(path=folder).open(Opening(folder=tmp_path / "state")).frames()
    (first,) = take(items, 1)
    folder.rename(tmp_path / "away")
    with pytest.raises(SourceError, match="has gone away"):
        take(items, 1)
    (tmp_path / "away").rename(folder)
    assert marks(read(folder, folder=tmp_path / "state", cursor=first.cursor)) == [2, 3, 4, 5, 6]


def test_a_folder_that_holds_the_state_is_refused(folder):
    with pytest.raises(SourceError, match="state_dir"):
        read(folder, folder=folder / "state" / "station")


@pytest.mark.parametrize("watch", [False, True])
def test_opening_changes_nothing_on_disk(tmp_path, folder, watch):
    before = sorted(tmp_path.rglob("*"))
    FilesSettings(path=folder, watch=watch).open(Opening(folder=tmp_path / "state")).close()
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("stateful", [False, True])
@pytest.mark.parametrize("last", range(6))
def test_a_run_resumes_after_any_frame_whatever_came_and_went(tmp_path, folder, stateful, last):
    state = tmp_path / "state" if stateful else None
    cursor = read(folder, folder=state)[last].cursor
    (folder / "f1.png").unlink()
    (folder / "f6.png").unlink()
    mark(folder / "f7.png", 7)
    assert marks(read(folder, folder=state, cursor=cursor)) == [*range(last + 2, 6), 7]


def test_a_file_that_crashed_the_station_is_one_gap(tmp_path, folder):
    state = tmp_path / "state"
    cursor = read(folder, folder=state)[2].cursor
    lost, *rest = read(folder, folder=state, cursor=cursor, skip_next=True)
    assert (lost.source, lost.reason, marks(rest)) == (str(folder / "f3.npy"), "unreadable", [6])
    assert marks(read(folder, folder=state, cursor=lost.cursor)) == [6]
    assert marks(read(folder, skip_next=True)) == ["unreadable", 2, 3, 4, 5, 6]
    assert [item.count for item in read(folder, shots=True, skip_next=True)] == [2, 3, 1]


def test_a_file_that_sorts_before_the_cursor_is_still_read(tmp_path, folder):
    cursor = read(folder, folder=tmp_path / "state")[2].cursor
    mark(folder / "f0.png", 0)
    assert marks(read(folder, folder=tmp_path / "state", cursor=cursor)) == [4, 5, 0, 6]


def test_the_unread_rest_of_a_stack_that_was_replaced_is_a_gap(tmp_path, folder):
    cursor = read(folder, folder=tmp_path / "state")[2].cursor
    np.save(folder / "f3.npy", np.full((2, 8, 8), 9, np.uint8))
    assert marks(read(folder, folder=tmp_path / "state", cursor=cursor)) == ["removed", 9, 9, 6]


@pytest.mark.parametrize("change", ["moved", "linked", "widened", "other"])
def test_a_changed_path_neither_skips_nor_repeats(tmp_path_factory, tmp_path, folder, change):
    state, other = tmp_path_factory.mktemp("state"), tmp_path / "other"
    cursor = read(folder, folder=state)[2].cursor
    if change == "moved":
        folder.rename(other)
    elif change == "linked":
        other.symlink_to(folder)
    elif change == "other":
        mark(other / "f1.png", 11)
    items = read(tmp_path if change == "widened" else other, folder=state, cursor=cursor)
    assert marks(items) == ([11] if change == "other" else [4, 5, 6])


def test_a_foreign_cursor_or_a_lost_list_starts_from_the_first_file(tmp_path, folder):
    cursor = read(folder, folder=tmp_path / "lost")[3].cursor
    assert len(read(folder, folder=tmp_path / "new", cursor=cursor)) == 6
    assert len(read(folder, cursor=b"\x00\x01")) == 6


def test_each_folder_of_single_images_is_a_shot(tmp_path):
    for plate in ("a", "b", "c"):
        for value in range(11):
            mark(tmp_path / plate / f"{value}.png", value)
    (tmp_path / "b" / "4.png").write_bytes(b"\x89PNG")
    a, b, c = read(tmp_path, shots=True)
    assert a.pixels[:, 0, 0].tolist() == list(range(11))
    assert (a.source, a.count, a.times[3]) == (f"{tmp_path}/a", 11, 0.1)
    assert (b.source, b.count, b.reason) == (f"{tmp_path}/b/4.png", 11, "unreadable")
    assert [shot.source for shot in read(tmp_path, shots=True, cursor=b.cursor)] == [c.source]


def test_each_unreadable_stack_is_its_own_gap(tmp_path):
    for name in ("a.npy", "b.npy"):
        (tmp_path / name).write_bytes(b"\x93NUMPY")
    assert [lost.source[-5:] for lost in read(tmp_path, shots=True)] == ["a.npy", "b.npy"]


def test_a_shot_of_uneven_images_or_past_the_limit_is_a_gap(tmp_path, monkeypatch):
    mark(tmp_path / "a" / "1.png", 1)
    np.save(tmp_path / "a" / "2.npy", noise(9, 9))
    np.save(tmp_path / "long.npy", noise(50, 9, 9))
    monkeypatch.setattr(shots, "MAX_BYTES", 1000)
    assert marks(read(tmp_path, shots=True)) == ["too_large", "uneven_shot"]
