"""Files or a video stream, in place of an instrument's camera."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from inspectd.driver import Driver, Opening
from inspectd.drivers.files.driver import Files, FilesSettings, Settle
from inspectd.drivers.files.stack import Bits
from inspectd.drivers.genicam import CameraSettings
from inspectd.drivers.video import OpenTimeout, ReadTimeout, StreamSettings

State = TypeVar("State")


class SourceSettings(CameraSettings, frozen=True, kw_only=True):
    """The keys of an instrument whose frames may come from a camera, from files or from a stream."""

    path: Path | None = None
    """A video, a stack or a folder to read, in place of a GenICam camera."""
    watch: bool = False
    """Keep watching the folder `path` for new files."""
    settle_s: Settle = 1.0
    """How long a file in a watched folder must stay unchanged to count as whole."""
    bits: Bits | None = None
    """The sensor's depth, for files deeper than 8 bits that do not declare it. Unset, the values decide."""
    dataset: str | None = None
    """Which dataset of an HDF5 file holds the images, where several could."""
    frames_last: bool = False
    """NumPy and HDF5 stacks are H×W×N, not N×H×W."""
    url: str | None = None
    """An RTSP address or a V4L2 device to read, in place of a GenICam camera."""
    url_options: dict[str, str | int | float] = {}
    """FFmpeg's input options for `url`, such as `video_size = "1280x720"`."""
    open_timeout_s: OpenTimeout = 5.0
    """How long connecting to `url` may take."""
    read_timeout_s: ReadTimeout = 3.0
    """How long `url` may be silent before it counts as broken."""

    def __post_init__(self) -> None:
        camera = self.producer or self.serial is not None or self.nodes
        if sum(map(bool, (camera, self.path, self.url))) > 1:
            raise ValueError("give one source: `path`, `url`, or a camera's `producer`, `serial` and `nodes`")
        for key in ("watch", "bits", "dataset", "frames_last"):
            if getattr(self, key) and not self.path:
                raise ValueError(f"`{key}` needs the files to read in `path`")
        if self.url:
            StreamSettings(url=self.url)  # Refuses a malformed address with the rest of the configuration.

    def recording(self, opening: Opening, cursor: bytes | None, *, by_folder: bool) -> Driver | None:
        """The open files or stream, giving single frames. None where the source is a camera."""
        opening = replace(opening, cursor=cursor, shots=False)
        if self.path:
            files = FilesSettings(
                path=self.path,
                watch=self.watch,
                settle_s=self.settle_s,
                bits=self.bits,
                dataset=self.dataset,
                frames_last=self.frames_last,
            )
            return Files(files, opening, by_folder=by_folder)
        if self.url:
            return StreamSettings(
                url=self.url,
                options=self.url_options,
                open_timeout_s=self.open_timeout_s,
                read_timeout_s=self.read_timeout_s,
            ).open(opening)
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
