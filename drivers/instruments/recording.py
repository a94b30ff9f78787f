"""Files or a video stream, in place of an instrument's camera."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from inspectd.driver import Driver, Opening
from inspectd.drivers.genicam import CameraSettings

State = TypeVar("State")


class SourceSettings(CameraSettings, frozen=True, kw_only=True):
    """The keys of an instrument whose frames may come from a camera, from files or from a stream."""

    path: Path | None = None
    """A video, a stack or a folder to read, in place of a GenICam camera."""
    watch: bool = False
    """Keep watching the folder `path` for new files."""
    url: str | None = None
    """An RTSP address or a V4L2 device to read, in place of a GenICam camera."""

    def __post_init__(self) -> None:
        camera = self.producer or self.serial is not None or self.nodes
        if sum(map(bool, (camera, self.path, self.url))) > 1:
            raise ValueError("give one source: `path`, `url`, or a camera's `producer`, `serial` and `nodes`")
        if self.watch and not self.path:
            raise ValueError("`watch` needs the folder to watch in `path`")

    def recording(self, opening: Opening, cursor: bytes | None) -> Driver | None:
        """The open files or stream, giving single frames. None where the source is a camera."""
        # Imported here, so that a camera's process does not load the decoders.
        opening = replace(opening, cursor=cursor, shots=False)
        if self.path:
            from inspectd.drivers.files import FilesSettings

            return FilesSettings(path=self.path, watch=self.watch).open(opening)
        if self.url:
            from inspectd.drivers.video import StreamSettings

            return StreamSettings(url=self.url).open(opening)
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
