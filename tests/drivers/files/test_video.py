import os

import av
import numpy as np
import pytest

from inspectd.frame import Frame, Lost
from tests.drivers.files.media import clip, film, noise, read

CLIP = clip(30)
FASTSTART = {"movflags": "faststart"}
FILMS = {
    "h264.mp4": {"muxer": FASTSTART},
    "open-gop.mov": {"muxer": FASTSTART, "x264-params": "open-gop=1:b-adapt=0:scenecut=0"},
    "h264.mkv": {},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4", "qmax": "2", "b": "9M"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "ffv1.mkv": {"codec": "ffv1", "pix_fmt": "gray", "level": "3"},
}


def summary(items):
    return [(i.pixels.tobytes(), i.media_s) if isinstance(i, Frame) else i.count for i in items]


@pytest.mark.parametrize("name", [*FILMS, "h264.ts", "raw.h264"])
def test_a_video_gives_every_frame_with_its_time_and_resumes_after_any(tmp_path, name):
    path = film(tmp_path / name, CLIP, **FILMS.get(name, {}))
    frames = read(path)
    assert np.allclose([frame.media_s for frame in frames], np.arange(30) / 25)
    for frame, pixels in zip(frames, CLIP, strict=True):
        assert np.abs(np.atleast_3d(frame.pixels) - pixels[..., None].astype(float)).mean() < 10
    for last in (0, 9, 10, 18, 28, 29):
        assert summary(read(path, cursor=frames[last].cursor)) == summary(frames[last + 1 :])


@pytest.mark.parametrize("name", FILMS)
def test_a_cut_off_video_gives_only_whole_frames_and_counts_the_rest(tmp_path, name):
    path = film(tmp_path / name, CLIP, **FILMS[name])
    sound = summary(read(path))
    with av.open(str(path)) as container:
        packet = list(container.demux())[23]
        path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])
    items = read(path)
    frames = [item for item in items if isinstance(item, Frame)]
    assert len(frames) >= 15
    assert set(summary(frames)) <= set(sound)
    # Matroska announces only a duration, which hides missing B frames.
    assert sum(item.count for item in items) == pytest.approx(30, abs=3 * (name == "h264.mkv"))
    assert (type(items[-1]), items[-1].source) == (Lost, str(path))


@pytest.mark.parametrize("name", ["h264.mp4", "open-gop.mov", "mpeg4.avi", "ffv1.mkv"])
def test_damage_costs_the_frames_up_to_the_next_key_frame(tmp_path, name):
    path = film(tmp_path / name, CLIP, **FILMS[name])
    sound, data = summary(read(path)), bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux() if packet.is_keyframe][1]
        start = data.index(bytes(packet))
        data[start + 100 : start + packet.size] = bytes(packet.size - 100)
    path.write_bytes(data)
    items = read(path)
    by_id = [entry for item in items for entry in summary([item]) * item.count]
    assert sum(isinstance(item, Lost) for item in items) == 1
    assert all(got == right or isinstance(got, int) for got, right in zip(by_id, sound, strict=True))
    assert by_id[20:] == sound[20:]
    for index in range(0, len(items), 3):
        assert summary(read(path, cursor=items[index].cursor)) == summary(items[index + 1 :])


def test_an_mp4_that_was_never_finished_is_a_gap(tmp_path):
    path = film(tmp_path / "a.mp4", CLIP)
    path.write_bytes(path.read_bytes()[:2000])
    assert [item.reason for item in read(path)] == ["unreadable"]


def test_a_video_trimmed_between_key_frames_and_with_sound_has_no_gap(tmp_path):
    source = film(tmp_path / "whole.mp4", CLIP)
    with av.open(str(source)) as whole, av.open(str(tmp_path / "trimmed.mp4"), "w") as trimmed:
        video, audio = (
            trimmed.add_stream_from_template(whole.streams[0]),
            trimmed.add_stream("aac", rate=8000),
        )
        for packet in whole.demux():
            if packet.size:
                shift = 4 * packet.duration
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, video
                trimmed.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 24000), np.float32), "fltp", "stereo")
        silence.sample_rate = 8000
        trimmed.mux(audio.encode(silence) + audio.encode())
    frames = read(tmp_path / "trimmed.mp4")
    assert np.array_equal([f.pixels for f in frames], [f.pixels for f in read(source)[4:]])
    for last in (2, 12):
        assert summary(read(tmp_path / "trimmed.mp4", cursor=frames[last].cursor)) == summary(
            frames[last + 1 :]
        )


@pytest.mark.parametrize(("pix_fmt", "scale"), [("gray10le", 1023), ("gray12le", 4095), ("gray16le", 65535)])
def test_deep_video_keeps_its_bits(tmp_path, pix_fmt, scale):
    pixels = noise(3, 18, 22, top=scale // 5, dtype=np.uint16)
    frames = read(film(tmp_path / "a.mkv", pixels, "ffv1", pix_fmt))
    assert np.array_equal([frame.pixels for frame in frames], pixels)
    assert {frame.full_scale for frame in frames} == {scale}


def test_video_is_rgb_and_stands_as_players_show_it(tmp_path):
    pixels = noise(2, 16, 24, 3)
    path = film(tmp_path / "a.mov", pixels, "png", "rgb24", rotation=90)
    frames = read(path.rename(tmp_path / os.fsdecode(b"caf\xe9 100%d: #1.MOV")))
    assert np.array_equal([frame.pixels for frame in frames], np.rot90(pixels, axes=(1, 2)))


def test_a_video_is_one_grey_shot_with_its_own_times(tmp_path):
    colour = np.full((5, 16, 16, 3), (200, 100, 50), np.uint8)
    (shot,) = read(film(tmp_path / "a.mov", colour, "png", "rgb24"), shots=True)
    assert np.array_equal(shot.pixels, np.full((5, 16, 16), 124))
    assert np.allclose(shot.times, np.arange(5) / 25)


@pytest.mark.parametrize(
    ("codec", "pix_fmt"), [("libx264", "yuv420p"), ("libx264", "yuv444p"), ("mjpeg", "yuvj422p")]
)
def test_a_grey_picture_in_a_colour_video_has_the_levels_that_players_show(tmp_path, codec, pix_fmt):
    path = film(tmp_path / "a.mov", noise(2, 32, 48), codec, pix_fmt)
    with av.open(str(path)) as container:
        shown = [frame.to_ndarray(format="rgb24")[..., 1] for frame in container.decode()]
    assert np.array_equal([frame.pixels for frame in read(path)], shown)
