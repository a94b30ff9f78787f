"""A live video stream: an RTSP or HTTP camera, or a V4L2 device such as a frame grabber."""

import queue
import re
import threading
import time
from collections.abc import Iterator
from typing import Annotated

import av
from msgspec import Meta

from inspectd.driver import Driver, DriverSettings, Opening
from inspectd.drivers.files.demuxer import Packet
from inspectd.drivers.files.depth import steadied
from inspectd.drivers.files.picture import Damage, Place, Refused
from inspectd.drivers.files.video import Video
from inspectd.errors import SourceError
from inspectd.frame import Frame, Lost

MAX_LAG_S = 2.0  # Packets that have waited longer for the decoder are dropped, so that memory is bounded.
UNDECODABLE_S = 30.0  # Longer than any camera leaves between key frames.

OpenTimeout = Annotated[float, Meta(gt=0, le=15)]  # A station allows 20 s for opening.
ReadTimeout = Annotated[float, Meta(gt=0, le=3600)]

_DEVICE = re.compile(r"(?:v4l2://)?(/.+)")
# An `@` after the host means that a password holds a `/`, and FFmpeg would then send part of it to DNS.
_URL = re.compile(r"(rtsps?|https?)://(?:[^/?#]*@)?([^/?#@]+)(?:[/?#][^@]*)?")


class StreamSettings(DriverSettings, frozen=True, kw_only=True):
    """A live video stream."""

    url: str
    """`rtsp://user:password@host/path`, an `http://` stream, or a V4L2 device such as `/dev/video0`."""
    open_timeout_s: OpenTimeout = 5.0
    """How long connecting may take."""
    read_timeout_s: ReadTimeout = 3.0
    """How long the stream may be silent before it counts as broken."""
    options: dict[str, str | int | float] = {}
    """FFmpeg's input options, such as `video_size = "1280x720"` or `rtsp_transport = "udp"`."""

    def __post_init__(self) -> None:
        if not (_DEVICE.fullmatch(self.url) or _URL.fullmatch(self.url)):
            raise ValueError(
                "`url` must be rtsp://, rtsps://, http://, https:// or a device's path; "
                "in a password, write / ? # @ as %2F %3F %23 %40"
            )

    def __repr__(self) -> str:
        return f"StreamSettings({self.address()})"

    def address(self) -> str:
        """The device, or the scheme and host alone: cameras take passwords in the path and query too."""
        return _URL.sub(r"\1://\2", self.url) if _URL.fullmatch(self.url) else self.url

    def open(self, opening: Opening) -> Driver:
        return Stream(self)


class Stream(Driver):
    """FFmpeg's reads block, so a thread of its own receives the packets."""

    def __init__(self, settings: StreamSettings) -> None:
        self._address = settings.address()
        self._end = f"no video for {settings.read_timeout_s:g} s"
        self._lagged = False
        device = _DEVICE.fullmatch(settings.url)
        # Over UDP, FFmpeg patches up lost packets. Probing is kept short, since it delays the first frames.
        options = {
            "rtsp_transport": "tcp",
            "fpsprobesize": 0,
            "analyzeduration": 1_000_000,
            **settings.options,
        }
        started = time.monotonic()
        try:
            container = av.open(
                device[1] if device else settings.url,
                format="v4l2" if device else None,
                container_options={key: str(value) for key, value in options.items()},
                timeout=(settings.open_timeout_s, settings.read_timeout_s),
                metadata_errors="replace",
            )
        except av.FFmpegError as error:  # Its text quotes the URL.
            late = time.monotonic() - started >= settings.open_timeout_s
            cause = f"no answer within {settings.open_timeout_s:g} s" if late else error.strerror
            raise SourceError(f"cannot open {self._address}: {cause}") from None
        try:
            self._video = Video(container)
        except Refused as error:
            container.close()
            raise SourceError(f"{self._address}: {error}") from None
        self.description = f"{self._address}, {self._video.description}"
        self._read_timeout_s = settings.read_timeout_s
        self._inbox: queue.SimpleQueue[tuple[float, Packet] | str] = queue.SimpleQueue()
        self._arrived = self._pictured = 0.0
        self._closing = threading.Event()
        self._receiver = threading.Thread(target=self._receive, name="stream", daemon=True)

    def frames(self) -> Iterator[Frame | Lost | None]:
        self._pictured = time.monotonic()
        self._receiver.start()
        for item in steadied(self._video.decode(self._packets(), Place(), bits=None)):
            if isinstance(item, Damage):
                reason, self._lagged = "decoder_behind" if self._lagged else "corrupt", False
                yield Lost(reason=reason, count=item.count)
            elif item is None:
                yield None
            else:
                self._pictured = time.monotonic()
                yield Frame(
                    pixels=item.pixels,
                    full_scale=item.full_scale,
                    captured=self._arrived,
                    media_s=item.time_s,
                )
        raise SourceError(f"{self._address} broke off: {self._end}")

    def close(self) -> None:
        self._closing.set()
        if self._receiver.ident is None:
            self._video.container.close()
        else:
            self._receiver.join(0.5)  # On a silent stream it ends by itself, at the read time-out.

    def _packets(self) -> Iterator["Packet | None"]:
        joined, heard = False, time.monotonic()
        # A camera that sends only sound or reports would never trip FFmpeg's time-out.
        while time.monotonic() - heard < self._read_timeout_s:
            try:
                received = self._inbox.get(timeout=0.05)
            except queue.Empty:
                yield None
                continue
            if isinstance(received, str):
                self._end = received
                return
            self._arrived, packet = received
            if self._arrived - self._pictured > UNDECODABLE_S + self._read_timeout_s:
                self._end = "data arrives, but none of it decodes"
                return
            if time.monotonic() - self._arrived > MAX_LAG_S:
                packet.is_corrupt = self._lagged = True
            joined = joined or packet.is_keyframe  # What precedes the first key frame is not a loss.
            yield packet if joined else None
            heard = time.monotonic()

    def _receive(self) -> None:
        try:
            for packet in self._video.container.demux():
                if self._closing.is_set():
                    break
                if packet.size and packet.stream.index == self._video.stream.index:
                    self._inbox.put((time.monotonic(), packet))
            self._inbox.put("the stream ended")
        except av.FFmpegError as error:
            self._inbox.put(self._end if isinstance(error, av.ExitError) else str(error.strerror))
        finally:
            self._closing.wait()  # The decoder belongs to the container.
            self._video.container.close()
