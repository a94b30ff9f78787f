import http.server
import io
import threading
import time

import av
import numpy as np
import pytest

from inspectd.driver import Opening
from inspectd.errors import SettingsError, SourceError
from inspectd.frame import Frame
from tests.drivers.files.media import clip, film

TRACK = np.zeros((10, 16, 16), np.uint8)


def chainages(items):
    return [item.chainage_m for item in items if isinstance(item, Frame)]


def write_video(file, format=None):
    """Ten frames, at 25 frames/s."""
    with av.open(file, "w", format) as video:
        stream = video.add_stream("mpeg4", rate=25, width=16, height=16)
        for image in [*TRACK, None]:
            video.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "gray")))


@pytest.fixture
def videos(rig):
    (rig.folder / "run").mkdir()
    for name in ("1.avi", "2.avi"):
        write_video(rig.folder / "run" / name)
    (rig.folder / "odometer.csv").write_text("time_s,chainage_m\n0,0\n1,-50\n")


@pytest.mark.parametrize("way", [{"metres_per_frame": -2}, {"speed_m_s": -50}, {"odometer": "odometer.csv"}])
def test_chainage_runs_on_over_videos_and_over_a_restart(rig, videos, way):
    rig.open("track-car", path="run", start_m=1000, **way)
    frames = rig.wait(10)
    assert chainages(frames) == pytest.approx(1000 - 2 * np.arange(20))
    for done in (4, 10):
        rig.open("track-car", Opening(cursor=frames[done - 1].cursor), path="run", start_m=1000, **way)
        assert chainages(rig.wait(10)) == pytest.approx(chainages(frames[done:]))


@pytest.mark.parametrize("way", [{"metres_per_frame": 0.1}, {"speed_m_s": 100}])
def test_a_lost_frame_keeps_its_stretch_of_track(rig, way):
    rig.play(TRACK, skip_every=3)
    rig.open("track-car", **way)
    assert chainages(rig.take(5)) == pytest.approx([0, 0.1, 0.3, 0.4])


def test_after_a_reconnection_a_camera_goes_on_until_the_start_is_changed(rig):
    rig.play(TRACK)
    rig.open("track-car", metres_per_frame=1)
    resumed = Opening(cursor=rig.take(3)[-1].cursor)
    rig.open("track-car", resumed, metres_per_frame=1)
    assert chainages(rig.take()) == [3]
    rig.open("track-car", resumed, metres_per_frame=1, start_m=500)
    assert chainages(rig.take()) == [500]


@pytest.mark.parametrize(("away_s", "chainage"), [(30, 300), (86400, 0)])
def test_a_car_at_constant_speed_moves_on_during_a_break_but_not_overnight(
    rig, monkeypatch, away_s, chainage
):
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now)
    rig.play(TRACK)
    rig.open("track-car", speed_m_s=10)
    resumed = Opening(cursor=rig.take()[0].cursor)
    now += away_s
    rig.open("track-car", resumed, speed_m_s=10)
    assert chainages(rig.take()) == pytest.approx([chainage], abs=5)


def test_the_wait_for_the_first_frame_is_part_of_the_break(rig, monkeypatch):
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now)
    rig.play(TRACK)
    rig.open("track-car", speed_m_s=10)
    rig.open("track-car", Opening(cursor=rig.take()[0].cursor), speed_m_s=10)
    now += 8
    assert chainages(rig.take()) == pytest.approx([80], abs=5)


@pytest.mark.parametrize("way", [{"metres_per_frame": 2}, {"speed_m_s": 50}])
def test_the_missing_end_of_a_video_keeps_its_stretch_of_track(rig, way):
    (rig.folder / "run").mkdir()
    for name in ("1.mp4", "2.mp4"):
        film(rig.folder / "run" / name, clip(30), "mpeg4", muxer={"movflags": "faststart"})
    first = rig.folder / "run" / "1.mp4"
    first.write_bytes(first.read_bytes()[: first.stat().st_size * 2 // 3])
    rig.open("track-car", path="run", **way)
    places = chainages(rig.wait(10))
    assert len(places) < 55 and places[-30:] == pytest.approx(60 + 2 * np.arange(30))


def test_the_keys_for_reading_files_are_passed_on(rig):
    np.save(rig.folder / "run.npy", np.zeros((16, 16, 7), np.uint16))
    rig.open("track-car", path="run.npy", metres_per_frame=1, bits=10, frames_last=True)
    assert [frame.full_scale for frame in rig.wait(10)] == [1023] * 7


def test_a_stream_gives_chainage_until_it_breaks(rig):
    video = io.BytesIO()
    write_video(video, format="nut")

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + video.getvalue())

    with http.server.HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        rig.open("track-car", url=url, url_options={"http_proxy": ""}, speed_m_s=25, start_m=7)
        assert chainages(rig.take(10)) == pytest.approx(7 + np.arange(10))
        with pytest.raises(SourceError, match="broke off"):
            rig.wait(10)


def test_a_stack_needs_a_frame_rate_to_go_by_speed(rig):
    np.save(rig.folder / "run.npy", TRACK)
    rig.open("track-car", path="run.npy", speed_m_s=10)
    with pytest.raises(SettingsError, match="fps: this key is required"):
        rig.take()
    rig.open("track-car", Opening(cursor=b"of another driver"), path="run.npy", speed_m_s=10, fps=5)
    assert chainages(rig.take(2)) == [0, 2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one of"),
        ({"speed_m_s": 1, "metres_per_frame": 1}, "exactly one of"),
        ({"speed_m_s": 1, "path": "run", "serial": "7"}, "give one source"),
        ({"speed_m_s": 1, "bits": 12}, "`bits` needs"),
        ({"odometer": "absent.csv"}, "absent.csv"),
    ],
)
def test_unclear_settings_are_refused(rig, keys, message):
    with pytest.raises(SettingsError, match=message):
        rig.open("track-car", **keys)
