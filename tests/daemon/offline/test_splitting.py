"""However the work is divided, the events are those of one process."""

import pickle
import re
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from scripted import Counting

from inspectd.daemon.offline import Batch, plan, pool
from inspectd.daemon.offline.tasks import Task, perform
from inspectd.drivers.simulator.rail import RailScene
from inspectd.errors import InspectdError
from tests.daemon.offline.archives import Here, events, numbered, outline, uneven_film
from tests.drivers.files.media import clip, film, noise

CLIP = clip(64)
OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
FILMS = {
    "h264.mp4": {"muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open-gop.mov": {"muxer": {"movflags": "faststart"}, **OPEN_GOP},
    "open-gop.mkv": OPEN_GOP,
    "h264.avi": {},
    "h264.ts": {},
    "raw.h264": {},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}
CAR = {"type": "track-car", "speed_m_s": 7}
REUSING = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)


@pytest.fixture(autouse=True)
def here(monkeypatch):
    workers = Here()
    monkeypatch.setattr(pool, "start", lambda *_: workers)
    monkeypatch.setattr(plan, "MOST_FRAMES", 8)
    monkeypatch.setattr(plan, "MOST_FILES", 3)
    return workers


def tasks(workers):
    return [arguments[1] for function, arguments in map(pickle.loads, workers.calls) if function is perform]


def same(pipeline, *paths, **options):
    alone = events(pipeline, *paths, **options)
    assert events(pipeline, *paths, workers=2, **options) == alone
    return alone


@pytest.mark.parametrize("name", [*FILMS, "uneven.mp4", "uneven.mkv"])
def test_a_video_is_read_in_ranges_and_each_frame_once_with_its_time(tmp_path, here, name):
    path = film(tmp_path / name, CLIP, **FILMS[name]) if name in FILMS else uneven_film(tmp_path / name, CLIP)
    found = same("levels", path, driver=CAR)
    assert len({event["chainage_m"] for event in found}) == 64
    starts = [task.part.start for task in tasks(here)]
    assert len(starts) >= 4 and starts == sorted(set(starts)), "no range is repeated"
    assert name in ("raw.h264", "mpeg2.mpg") or all(start.key_at for start in starts[1:])


def test_key_frames_that_decode_only_after_a_while_are_not_trusted(tmp_path, here):
    path = film(tmp_path / "refresh.mp4", CLIP, **{"x264-params": "intra-refresh=1:scenecut=0:ref=1"})
    assert len(same("levels", path, driver=CAR)) == 64
    assert sum(not task.part.start.key_packet for task in tasks(here)) == 3


@REUSING
@example(name="mpeg4.avi", damaged=[31], kept=1)
@example(name="h264.mp4", damaged=[9, 10, 20], kept=1)
@given(
    name=st.sampled_from(["h264.mp4", "open-gop.mov", "open-gop.mkv", "h264.ts", "mpeg4.avi"]),
    damaged=st.lists(st.integers(0, 63), max_size=4),
    kept=st.sampled_from([1, 1, 0.6, 0.9]),
)
def test_a_damaged_or_cut_off_video_has_the_same_gaps(tmp_path, name, damaged, kept):
    if not (sound := tmp_path / name).exists():
        film(sound, CLIP, **FILMS[name])
    data = bytearray(sound.read_bytes())
    with av.open(str(sound)) as container:
        packets = [bytes(packet) for packet in container.demux()]
    for packet in (packets[n] for n in damaged):
        if (start := data.find(packet[-40:])) > 0:
            data[start + 6 : start + len(packet[-40:])] = b"\xff" * len(packet[-40:][6:])
    (path := tmp_path / f"damaged-{name}").write_bytes(data[: round(len(data) * kept)])
    same("levels", path, driver=CAR)


def test_a_long_stack_is_read_in_ranges_unless_its_depth_is_a_guess(tmp_path, here, monkeypatch):
    monkeypatch.setattr(plan, "MOST_BYTES", 1000)
    np.save(tmp_path / "a.npy", noise(30, 8, 8, top=4000, dtype=np.uint16))
    same("levels", tmp_path)
    assert len(tasks(here)) == 1
    same("levels", tmp_path, driver={"bits": 12})
    assert len(tasks(here)) == 1 + 4


@REUSING
@given(
    st.lists(
        st.tuples(st.sampled_from("aab"), st.sampled_from([90, 1023, 3000, 60000])), min_size=1, max_size=24
    )
)
def test_a_dark_file_gets_the_depth_of_its_series(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("series")
    for number, (series, peak) in enumerate(files):
        cv2.imwrite(str(folder / f"{number}{series}.png"), np.full((8, 8), peak, np.uint16))
    same("levels", folder)


def test_the_images_of_a_shot_stay_together_and_stacks_part(tmp_path, here):
    for name in ("a/1.tif", "a/2.tif", "a/3.tif", "a/4.tif", "a/6.png", "a/7.png", "b/1.png", "b/2.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), noise(8, 8))
    np.save(tmp_path / "a" / "5.npy", noise(9, 8, 8))
    assert [event["frame"]["count"] for event in same("thermography", tmp_path)] == [4, 9, 2, 2]
    assert len(tasks(here)) == 4


def test_a_driver_that_works_on_several_frames_sends_them_to_the_workers(tmp_path, here, monkeypatch):
    shot = np.concatenate([noise(6, 32, 32, top=3) + 20, noise(30, 32, 32, top=3) + 200])
    np.save(tmp_path / "take.npy", shot)
    (result,) = same("thermography", tmp_path, driver={"type": "flash-ir"})
    assert not any(isinstance(task, Task) for task in tasks(here))

    def die(_):
        raise pool.Died("of a shot")

    monkeypatch.setattr(here, "outcome", die)
    gaps = events("thermography", tmp_path, driver={"type": "flash-ir"}, workers=2)
    assert outline(gaps) == [(result["frame"]["count"], "unreadable")]


def test_what_cannot_be_read_is_the_same_gap(tmp_path):
    folder = numbered(tmp_path / "in", 7)
    (folder / "3.png").write_bytes(b"")
    (tmp_path / "empty").mkdir()
    found = same("scripted", tmp_path / "missing.png", folder, tmp_path / "empty", folder / "1.png")
    gap = (1, "unreadable")
    assert outline(found) == [gap, 0, 1, 2, gap, 4, 5, 6, gap, 1]
    assert outline(same("scripted", folder, folder, driver=CAR)) == [gap, gap], "they have no times"


def test_rail_defects_are_joined_across_ranges_and_no_pixels_travel(tmp_path, here):
    frames = RailScene(width=320, height=240).frames(0)
    pixels = [next(frames)[0].pixels for _ in range(40)]
    path = film(tmp_path / "run.mp4", pixels, crf="14", preset="ultrafast")
    found = same("rail", path, driver={"type": "track-car", "metres_per_frame": 0.26})
    assert any(event["type"] == "defect" for event in found)
    assert sum(map(len, here.calls + here.answers)) < 40 * 2000


def test_overlays_are_the_same_files(tmp_path):
    paths = numbered(tmp_path / "a", 4), numbered(tmp_path / "b", 2), film(tmp_path / "c.mp4", CLIP[:22])
    drawn = []
    for folder, workers in ((tmp_path / "alone", None), (tmp_path / "spread", 2)):
        events("scripted", *paths, overlay=folder, workers=workers)
        drawn.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert drawn[0] == drawn[1] and len(drawn[0]) == 2 * 28


def test_only_a_few_tasks_run_ahead_of_the_events(tmp_path, here):
    stream = Batch({"type": "scripted"}, [numbered(tmp_path / "in", 90)], workers=2).events()
    next(stream)
    assert len(here.calls) == pool.AHEAD * here.slots + 1
    stream.close()


def test_a_file_that_is_removed_meanwhile_is_a_gap(tmp_path):
    stream = Batch({"type": "scripted"}, [numbered(tmp_path / "in", 60)], workers=2).events()
    next(stream)
    (tmp_path / "in" / "59.png").unlink()
    assert [event.reason for event in stream][-2:] == [None, "removed"]


@pytest.mark.parametrize(
    "look", [lambda f, i: f.pixels.mean(), lambda f, i: f.pixels[0], lambda f, i: i.images["mask"]()]
)
def test_a_tracker_that_reads_pixels_is_told_that_they_are_not_there(tmp_path, monkeypatch, look):
    monkeypatch.setattr(Counting, "see", lambda _, ref, frame, inspection: look(frame, inspection))
    with pytest.raises(InspectdError, match="tracker reads pixels"):
        events("scripted", numbered(tmp_path / "in", 1), workers=2)


def test_the_manuals_python_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs" / "archives.md").read_text()
    monkeypatch.chdir(tmp_path)
    film(tmp_path / "left.mp4", CLIP[:3])
    for script in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(script, {"pixels": np.zeros((64, 64), np.uint16)})
    assert capsys.readouterr().out == "not_inspectable ()\n"


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["bulk-water.mov", "realshort.mp4", "stream_daq_test_output_200px.avi", ""])
def test_real_files_give_the_same_events(data, name):
    same("levels", data / "formats" / name, driver=CAR if name else None)


@pytest.mark.parametrize("sequence", [False, True])
def test_the_chunks_of_a_run_go_to_the_workers(tmp_path, here, sequence):
    for n in range(4):
        np.save(tmp_path / f"{n}.npy", noise(16, 300, top=20, dtype=np.uint16, seed=n) + 2000)
    found = same("mfl", tmp_path, sequence=sequence)
    assert [event["type"] for event in found] == ["result"] * 4 and len(tasks(here)) == 2
