"""A video file's packets, and what FFmpeg passes over in silence: holes in the file, and a missing end."""

import logging
from collections.abc import Iterator
from typing import Any, TypeAlias

import av
import av.logging
from av.container import InputContainer

Packet: TypeAlias = "av.Packet[Any]"

# Some damage is reported only in FFmpeg's log. It is read here, and shown nowhere: it may quote a URL.
av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").propagate = False
logging.getLogger("libav").addHandler(logging.NullHandler())

_MAX_HOLE = 10_000  # Frames. A longer jump in time is itself corrupt.


class Demuxer:
    def __init__(self, container: InputContainer, stream: av.VideoStream, period_s: float) -> None:
        self._container, self._stream, self._period_s = container, stream, period_s
        self.missing = 0
        """After the last packet: how many more frames the file announced."""

    def packets(self) -> Iterator[Packet]:
        """One for each frame, marked as corrupt where the frame is damaged or lost."""
        packets, name = self._container.demux(), self._container.format.name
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
            self.missing = max(self._shortfall(count, held.dts or 0, end_s, broken), broken > held.is_corrupt)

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


def _lost_packet() -> Packet:
    packet: Packet = av.Packet()
    packet.is_corrupt = True
    return packet
