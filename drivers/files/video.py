"""Video through FFmpeg, which hides damage by design. Here every damaged frame is counted instead."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import cast

import av
import av.logging
import cv2
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from inspectd.drivers.files.demuxer import Demuxer, Packet, precedes
from inspectd.drivers.files.depth import scaled
from inspectd.drivers.files.picture import MAX_PIXELS, Damage, Picture, Place, Refused, check_size, tidy
from inspectd.drivers.files.stack import ReadSettings
from inspectd.frame import Pixels

_PLANAR = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}


class Video:
    """The main video stream of a file or a camera."""

    def __init__(self, container: InputContainer) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise Refused("it holds no video that FFmpeg can decode")
        self.container, self.stream, self._decoder = container, stream, stream.codec_context
        if stream.width:
            check_size(stream.height, stream.width)
        self._decoder.thread_count = 1  # With more, FFmpeg no longer marks the frames that it patched.
        # H.264 marks them. The others must be told to stop, which H.264 would do for cameras' odd SEI too.
        strictness = "crccheck" if self._decoder.name == "h264" else "crccheck+explode"
        self._decoder.options = {"err_detect": strictness, "max_pixels": str(MAX_PIXELS)}
        self._converter = VideoReformatter()
        self._period_s = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        # RTSP counts from zero, but its first frame has no time, so FFmpeg takes the second for the start.
        self._first_pts = 0 if container.format.name == "rtsp" else stream.start_time or 0
        self._demuxer = Demuxer(container, stream, self._period_s)
        self.length = stream.frames or None
        self.description = f"{stream.width}×{stream.height} {self._decoder.name}"

    def pictures(self, start: Place, bits: int | None) -> Iterator[Picture | Damage | None]:
        place = start
        for item in self.decode(self._demuxer.packets(start.key_at), start, bits):
            if item is not None and item.place.frames > start.frames:
                place = item.place
                yield item
            else:
                yield None
        if missing := self._demuxer.missing:
            detail = (
                f"the video is cut off, or lacks frames: {place.frames} of {place.frames + missing} are there"
            )
            yield Damage(detail, Place(place.frames + missing), missing)

    def cuts(self, step: int) -> list[Place]:
        return self._demuxer.cuts(step)

    def ends_early(self) -> Generator[None, None, bool]:
        cut = False
        for packet in self._demuxer.packets():
            cut = packet.is_corrupt
            yield None
        return cut or self._demuxer.missing > 0

    def decode(
        self, packets: Iterable["Packet | None"], start: Place, bits: int | None
    ) -> Iterator[Picture | Damage | None]:
        """Frames from the key frame at `start` on. Damage spreads, so it lasts until the next key frame."""
        frames, restart = start.key_frame, (start.key_packet, start.key_frame)
        number = start.key_packet - 1 if start.key_at else -1
        keys: dict[int | None, int] = {}  # The numbers of key packets still in the decoder, by their time.
        held: list[av.VideoFrame] = []  # B frames draw on the frame after them, so they await its check.
        broken, resumed, key_pts, before_key = True, start.key_packet > 0, None, 0
        for packet in _then_flush(packets):
            yield None
            if packet is None:
                continue
            ended = not packet.size and not packet.is_corrupt
            number += not packet.is_discard
            if start.key_packet and number < start.key_packet:
                continue
            if packet.is_keyframe and packet.pts is not None:
                keys[packet.pts] = number
            if broken:
                if not packet.is_keyframe:
                    continue
                self._decoder.flush_buffers()
                broken, key_pts, before_key = False, packet.pts, number
            elif before_key and not packet.is_discard and precedes(packet.pts, key_pts):
                before_key += 1
            decoded = None if packet.is_corrupt else self._frames_after(None if ended else packet)
            broken, decoded = decoded is None, decoded or []
            for frame in decoded:
                if before_key and precedes(frame.pts, key_pts):
                    continue  # It draws on frames from before the key frame.
                if broken := frame.is_corrupt:
                    break
                held.append(frame)
                if frame.pict_type == PictureType.B and not (ended and frame is decoded[-1]):
                    continue
                if before_key > frames and not resumed:
                    yield _damage(frames, before_key, restart)
                    frames = before_key
                before_key, resumed = 0, False
                for sound in held:
                    if sound.key_frame and sound.pts in keys:
                        restart = keys.pop(sound.pts), frames
                    frames += 1
                    yield self._picture(sound, Place(frames, *restart), bits)
                held.clear()
            if broken:
                held.clear()
                keys.clear()
        if (broken or before_key) and number > frames:
            yield _damage(frames, number, restart)

    def _frames_after(self, packet: "Packet | None") -> list[av.VideoFrame] | None:
        """None if the packet is damaged."""
        try:
            with av.logging.Capture() as log:
                frames = self._decoder.decode(packet)
        except av.FFmpegError:
            return None
        return None if any("CRC mismatch" in text for _, _, text in log) else frames

    def _picture(self, frame: av.VideoFrame, place: Place, bits: int | None) -> Picture:
        pixels, declared = self._pixels(frame)
        pixels = tidy(np.rot90(pixels, round(frame.rotation / 90)) if frame.rotation else pixels)
        # AVI stores no display times, so they are wrong where frames are reordered.
        if frame.pts is None or (self._decoder.has_b_frames and self.container.format.name == "avi"):
            time_s = (place.frames - 1) * self._period_s
        else:
            time_s = float((frame.pts - self._first_pts) * (self.stream.time_base or 0))
        return scaled(pixels, declared, bits, place, time_s)

    def _pixels(self, frame: av.VideoFrame) -> tuple[Pixels, int | None]:
        layout = frame.format
        depth = max(8, *(component.bits for component in layout.components))
        if layout.name.startswith("gray") and depth <= 16:
            order = "u1" if depth == 8 else ">u2" if layout.is_big_endian else "<u2"
            return _plane(frame, 0, order).copy(), (1 << depth) - 1 if depth < 16 else None
        if layout.name in _PLANAR and all(_is_neutral(_plane(frame, n)) for n in (1, 2)):
            return cv2.LUT(_plane(frame, 0), _greys(layout.name, frame.colorspace, frame.color_range)), None
        if depth > 8:
            return self._converter.reformat(frame, format="rgb48le").to_ndarray(), (1 << 16) - 1
        return self._converter.reformat(frame, format="rgb24").to_ndarray(), None


@contextmanager
def open_video(path: Path, settings: ReadSettings) -> Iterator[Video]:
    with av.open(str(path), metadata_errors="replace", options={"max_pixels": str(MAX_PIXELS)}) as container:
        yield Video(container)


def _plane(frame: av.VideoFrame, index: int, dtype: str = "u1") -> Pixels:
    plane = frame.planes[index]
    rows = np.frombuffer(cast(bytes, plane), dtype).reshape(plane.height, -1)[:, : plane.width]
    return rows[:: -1 if plane.line_size < 0 else 1]


def _is_neutral(chroma: Pixels) -> bool:
    return bool(chroma[0, 0] == 128) and cv2.minMaxLoc(chroma)[:2] == (128, 128)


@cache
def _greys(layout: str, colorspace: int, color_range: int) -> Pixels:
    """What FFmpeg makes of each luma without colour. It spares a grey camera's video the way through RGB."""
    ramp = av.VideoFrame(256, 2, layout)
    ramp.colorspace, ramp.color_range = colorspace, color_range
    for index, values in enumerate((np.arange(256), 128, 128)):
        _plane(ramp, index)[:] = values
    return ramp.reformat(format="rgb24").to_ndarray()[0, :, 1].copy()


def _then_flush(packets: Iterable["Packet | None"]) -> Iterator["Packet | None"]:
    yield from packets
    yield av.Packet()


def _damage(first: int, end: int, restart: tuple[int, int]) -> Damage:
    detail = f"frame {first} is corrupt" if end - first == 1 else f"frames {first} to {end - 1} are corrupt"
    return Damage(detail, Place(end, *restart), end - first)
