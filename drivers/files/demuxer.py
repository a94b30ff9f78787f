"""A video file's packets, and what FFmpeg passes over in silence: holes in the file, and a missing end."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias

import av
import av.logging
from av.container import InputContainer

from inspectd.drivers.files.picture import Place, Refused

Packet: TypeAlias = "av.Packet[Any]"

# Some damage is reported only in FFmpeg's log. It is read here, and shown nowhere: it may quote a URL.
av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").propagate = False
logging.getLogger("libav").addHandler(logging.NullHandler())

_MAX_HOLE = 10_000  # Frames. A longer jump in time is itself corrupt.
_WARM_UP = 2  # Frames. Until it has seen these, the MPEG-4 decoder takes some damage for an encoder's quirk.


class Demuxer:
    def __init__(self, container: InputContainer, stream: av.VideoStream, period_s: float) -> None:
        self._container, self._stream, self._period_s = container, stream, period_s
        self.missing = 0
        """After the last packet: how many more frames the file announced."""

    def packets(self, key_at: tuple[int, int] | None = None) -> Iterator[Packet]:
        """One for each frame, marked as corrupt where the frame is damaged or lost."""
        packets = self._container.demux() if key_at is None else self._seek(*key_at)
        if packets is None:
            raise Refused("a key frame is no longer where it was")
        name = self._container.format.name
        held: Packet | None = None  # Damage shows only when the packet after it is looked for.
        count, end_s, video_end_s, broken = 0, 0.0, 0.0, False
        while True:
            with av.logging.Capture() as log:
                packet = next(packets, None)
            broken |= any(
                origin == name and (level <= av.logging.ERROR or (name == "mpegts" and "corrupt" in text))
                for level, origin, text in log
            )
            if packet is None:
                break
            start_s = float((packet.pts or 0) * (packet.time_base or 0))
            end_s = max(end_s, start_s + float((packet.duration or 0) * (packet.time_base or 0)))
            if not packet.size or packet.stream.index != self._stream.index:
                continue
            if held is not None:
                held.is_corrupt |= broken
                yield held
                hole = round((start_s - video_end_s) / self._period_s)
                if broken and name == "matroska,webm" and hole < _MAX_HOLE:  # It skips to its next cluster.
                    yield from (_lost_packet() for _ in range(hole))
            held, count, broken = packet, count + 1, False
            video_end_s = max(video_end_s, start_s + self._period_s)
        if held is not None:
            yield held
            if key_at and "mp4" in name:
                count += next(
                    n for n, entry in enumerate(self._stream.index_entries) if entry.pos == key_at[1]
                )
            self.missing = max(self._shortfall(count, held.dts or 0, end_s, broken), broken > held.is_corrupt)

    def cuts(self, step: int) -> list[Place]:
        """The start, places just after key frames `step` or more apart, and the end. Nothing is decoded."""
        cuts, key_pts, count = [Place()], None, 0
        for packet in self.packets():
            if packet.is_discard:
                continue
            if precedes(packet.pts, key_pts):  # It is shown before its key frame, and needs the one before.
                cuts[-1] = cuts[-1]._replace(frames=cuts[-1].frames + 1, key_frame=cuts[-1].frames + 1)
            elif packet.is_keyframe and not packet.is_corrupt and count >= cuts[-1].frames + step:
                key_pts, stamp = packet.pts, packet.pts if packet.dts is None else packet.dts
                key_at = None if stamp is None or packet.pos is None else (stamp, packet.pos)
                cuts.append(Place(count, count, count, key_at))
            else:
                key_pts = None
            count += 1
        inner = (
            cut._replace(
                frames=cut.frames + _WARM_UP,
                key_at=cut.key_at if cut.key_at and self._seek(*cut.key_at) else None,
            )
            for cut in cuts[1:]
            if cut.frames + _WARM_UP < count
        )
        return [Place(), *inner, Place(count + self.missing)]

    def _seek(self, stamp: int, position: int) -> Iterator[Packet] | None:
        """The packets from the one at this byte on. None where its time stamp does not lead to it."""
        with suppress(av.FFmpegError):
            self._container.seek(stamp, stream=self._stream)
            packets = self._container.demux()
            for packet in packets:
                if packet.stream.index == self._stream.index and (packet.pos or 0) >= position:
                    return chain([packet], packets) if packet.pos == position else None
        return None

    def _shortfall(self, count: int, last_dts: int, end_s: float, broken: bool) -> int:
        name = self._container.format.name
        if name == "avi":  # It announces ticks, of which a frame may take several.
            ticks = max(1, round(self._period_s / float(self._stream.time_base or 1)))
            return (self._stream.frames - 1 - last_dts) // ticks
        if "mp4" in name:
            return len(self._stream.index_entries) - count
        short_s = (self._container.duration or 0) / av.time_base - end_s
        # These announce a duration, if roughly. For the others FFmpeg guesses it from what is there.
        if name in ("matroska,webm", "flv", "asf") and (broken or short_s > 1):
            return round(short_s / self._period_s)
        return 0


def precedes(pts: int | None, other: int | None) -> bool:
    return pts is not None and other is not None and pts < other


def _lost_packet() -> Packet:
    packet: Packet = av.Packet()
    packet.is_corrupt = True
    return packet
