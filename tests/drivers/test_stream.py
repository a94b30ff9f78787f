import re
import socket
import struct
import threading
import time
import traceback
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager, suppress

import av
import numpy as np
import pytest

from inspectd.driver import Opening
from inspectd.drivers import video
from inspectd.drivers.video import StreamSettings
from inspectd.errors import SettingsError, SourceError
from inspectd.frame import Lost
from inspectd.settings import parse
from tests.daemon.running import Daemon, assert_accounted
from tests.drivers.files.media import clip, film, read, take

SDP = "v=0\r\ns=track\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The H.264 packets of 60 frames, and those frames."""
    path = film(tmp_path_factory.mktemp("stream") / "a.h264", clip(60), tune="zerolatency", sc_threshold="0")
    with av.open(str(path)) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    return packets, [frame.pixels for frame in read(path)]


def answer(connection):
    """Speak RTSP (RFC 2326) until the client asks to play."""
    with connection.makefile("rb") as lines:
        while request := b"".join(iter(lambda: lines.readline().strip(b"\r\n"), b"")).decode():
            body = SDP if request.startswith("DESCRIBE") else ""
            allowed = b64encode(b"admin:s3cr@t").decode() in request
            connection.sendall(
                f"RTSP/1.0 {'200 OK' if allowed else '401 Unauthorized'}\r\n"
                f"CSeq: {re.search(r'CSeq: ([0-9]+)', request)[1]}\r\n"
                'WWW-Authenticate: Basic realm="camera"\r\nSession: 1\r\n'
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith("PLAY"):
                return


def play(connection, packets):
    """Send each NAL unit as one RTP packet (RFC 6184) inside the connection."""
    sequence = 0
    for index, packet in enumerate(packets):
        units = [unit.rstrip(b"\0") for unit in packet.split(b"\0\0\1")[1:]]
        for unit in units:
            sequence += 1
            rtp = (
                struct.pack(">BBHII", 0x80, 96 | (unit is units[-1]) << 7, sequence, 54321 + 3600 * index, 1)
                + unit
            )
            connection.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)


@contextmanager
def camera(packets, then="hang", password="s3cr%40t", connections=1, **settings):
    """An RTSP camera on loopback, and the settings that reach it."""
    done = threading.Event()

    def serve():
        with suppress(OSError), ExitStack() as stack:
            for _ in range(connections):
                connection = stack.enter_context(server.accept()[0])
                if packets is not None:
                    answer(connection)
                    play(connection, packets)
            if then == "hang":
                done.wait()

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            url = f"rtsp://admin:{password}@127.0.0.1:{server.getsockname()[1]}/live?token=s3cr"
            yield StreamSettings(url=url, **settings)
        finally:
            done.set()
            thread.join()


def until_broken(settings):
    items = []
    with closing(settings.open(Opening())) as driver, pytest.raises(SourceError) as error:
        assert driver.live
        items.extend(driver.frames())
    assert "s3cr" not in f"{driver.description} {error.value} {settings}"
    return items, str(error.value)


def test_a_stream_gives_its_frames_and_raises_when_the_camera_hangs_up(recording):
    packets, pixels = recording
    with camera(packets, then="close") as settings:
        items, message = until_broken(settings)
    frames = list(filter(None, items))
    assert np.array_equal([frame.pixels for frame in frames], pixels)
    assert np.allclose(np.diff([frame.media_s for frame in frames]), 0.04)
    assert re.fullmatch(r"rtsp://127\.0\.0\.1:\d+ broke off: the stream ended", message)


def test_a_silent_stream_yields_none_until_it_times_out(recording):
    with camera(recording[0], read_timeout_s=0.4) as settings:
        items, message = until_broken(settings)
    assert items[-3:] == [None] * 3
    assert message.endswith("no video for 0.4 s")


def test_joining_between_key_frames_is_no_loss_but_damage_is(recording):
    packets, pixels = recording
    with camera([*packets[5:30], packets[30][:200], *packets[31:]], then="close") as settings:
        items = list(filter(None, until_broken(settings)[0]))
    assert items.pop(20) == Lost(reason="corrupt", count=10)
    assert np.array_equal([frame.pixels for frame in items], pixels[10:30] + pixels[40:])


def test_a_stream_shows_that_it_is_alive_while_it_awaits_a_key_frame(recording):
    packets = recording[0]
    with camera([*packets[1:10] * 12, *packets[10:]], then="close") as settings:
        items, _ = until_broken(settings)
    assert next(index for index, item in enumerate(items) if item) > 100


def test_a_track_car_reconnects_under_the_daemon_and_its_chainage_goes_on(recording, tmp_path):
    with camera(recording[0][:20], connections=2) as settings:
        driver = {"type": "track-car", "url": settings.url, "speed_m_s": 25, "read_timeout_s": 0.3}
        with Daemon(tmp_path, {"rail": {"driver": driver, "pipeline": {"type": "levels"}}}) as daemon:
            results = daemon.await_events("result", 38)
            assert daemon.stop() == 0
    steps = np.diff([result["chainage_m"] for result in results])
    breaks = np.diff([result["frame"]["acquisition"] for result in results]) > 0
    assert np.allclose(steps[~breaks], 1) and breaks.sum() == 1 and steps[breaks] > 25 * 0.3
    assert "no video for 0.3 s" in daemon.events("gap")[0]["detail"]
    assert "s3cr" not in f"{daemon.events()} {daemon.logs()}"
    assert_accounted(daemon.events())


def test_a_stream_that_never_decodes_counts_as_broken(recording, monkeypatch):
    monkeypatch.setattr(video, "UNDECODABLE_S", -3)
    with camera([recording[0][0][:900], *recording[0][1:10] * 6]) as settings:
        items, message = until_broken(settings)
    assert not any(hasattr(item, "pixels") for item in items)
    assert message.endswith("none of it decodes")


def test_what_the_decoder_cannot_keep_up_with_is_counted(recording, monkeypatch):
    with camera(recording[0], then="close") as settings, closing(settings.open(Opening())) as driver:
        items, seen = driver.frames(), []
        assert len(take(items, 5)) == 5
        time.sleep(0.2)
        monkeypatch.setattr(video, "MAX_LAG_S", 0)
        with pytest.raises(SourceError):
            seen.extend(filter(None, items))
    assert seen == [Lost(reason="decoder_behind", count=55)]


@pytest.mark.parametrize(
    ("packets", "password", "cause"),
    [
        ([], "s3cr-wrong", "401 Unauthorized"),
        (None, "s3cr", "no answer within 0.3 s"),
        ([], "s3cr@t", "no video"),
    ],
)
def test_a_failure_to_open_names_its_cause_and_no_password(packets, password, cause, capfd, caplog):
    with (
        camera(packets, password=password, open_timeout_s=0.3, read_timeout_s=0.3) as settings,
        pytest.raises(SourceError, match=cause) as error,
        closing(settings.open(Opening())) as driver,
    ):
        list(driver.frames())
    assert "s3cr" not in f"{traceback.format_exception(error.value)} {capfd.readouterr()} {caplog.text}"


@pytest.mark.parametrize(
    "url", ["rtsp://admin:s3/cr@127.0.0.1/", "admin:s3cr@127.0.0.1", "ftp://s3cr@127.0.0.1"]
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(SettingsError, match="%2F") as error:
        parse(StreamSettings, {"url": url})
    assert "s3" not in str(error.value)


def test_a_device_that_is_absent_or_no_camera_is_named(tmp_path):
    (tmp_path / "video1").touch()
    for name, cause in [("video0", "No such file"), ("video1", "Inappropriate ioctl")]:
        with pytest.raises(SourceError, match=f"{name}: {cause}"):
            StreamSettings(url=str(tmp_path / name)).open(Opening())
