"""Files or a video stream, in place of an instrument's camera."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from inspectd.driver import Driver, Opening
from inspectd.drivers.files import FilesSettings
from inspectd.drivers.genicam import CameraSettings
from inspectd.drivers.video import StreamSettings

State = TypeVar("State")


class SourceSettings(CameraSettings, frozen=True, kw_only=True):
    """The keys of an instrument whose frames may come from a camera, from files or from a stream."""

    path: Path | None = None
    """A video, a stack or a folder to read, in place of a GenICam camera."""
    watch: bool = False
    """Keep watching the folder `path` for new files."""
    url: str | None = None
    """An RTSP address or a V4L2 device to read, in place of a GenICam camera."""
    url_options: dict[str, str | int | float] = {}
    """FFmpeg's input options for `url`, such as `video_size = "1280x720"`."""

    def __post_init__(self) -> None:
        camera = self.producer or self.serial is not None or self.nodes
        if sum(map(bool, (camera, self.path, self.url))) > 1:
            raise ValueError("give one source: `path`, `url`, or a camera's `producer`, `serial` and `nodes`")
        if self.watch and not self.path:
            raise ValueError("`watch` needs the folder to watch in `path`")
        if self.url:
            StreamSettings(url=self.url)  # Refuses a malformed address with the rest of the configuration.

    def recording(self, opening: Opening, cursor: bytes | None) -> Driver | None:
        """The open files or stream, giving single frames. None where the source is a camera."""
        opening = replace(opening, cursor=cursor, shots=False)
        if self.path:
            return FilesSettings(path=self.path, watch=self.watch).open(opening)
        if self.url:
            return StreamSettings(url=self.url, options=self.url_options).open(opening)
        return None


def join_cursor(state: object, source_cursor: bytes | None) -> bytes:
    """A cursor that holds the instrument's own state beside its source's."""
    return msgspec.msgpack.encode((state, source_cursor))


def split_cursor(cursor: bytes | None, kind: type[State]) -> tuple[State | None, bytes | None]:
    """Nothing of a cursor that another driver wrote."""
    try:
        state, source_cursor = msgspec.msgpack.decode(cursor or b"")
        return msgspec.convert(state, kind), msgspec.convert(source_cursor, bytes | None)
    except (ValueError, TypeError):
        return None, None
