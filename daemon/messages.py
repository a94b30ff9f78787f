"""What a station's process and the supervisor say to each other, a JSON line each."""

from typing import Literal

import msgspec
from msgspec import Struct

from inspectd.control import KeepRequest, Preview, PreviewRequest, Refusal
from inspectd.daemon.config import StationSettings
from inspectd.events import Defect, Event, FrameRef

TICK_S = 0.25


class Checkpoint(Struct, kw_only=True):
    """All that is needed to close a station's books after a crash. It is committed with its events.

    A station has one for each pipeline that it has run, so an hour on `levels` erases no history.
    Only the newest holds a cursor.
    """

    station: str
    pipeline: str
    driver: str = ""
    model: str | None = None
    cursor: bytes | None = None
    tracker: bytes | None = None
    acquisition: int | None = None
    """The acquisition in progress, if any."""
    live: bool = True
    next_id: int = 0
    triggers: list[str] = []
    """The tags of triggers that have no result or gap yet."""
    owed: list[Defect] = []
    """Defects that are waiting for their evidence to be written."""

    @property
    def key(self) -> tuple[str, str]:
        return self.station, self.pipeline


class Launch(Struct, kw_only=True):
    name: str
    base: str
    settings: StationSettings
    state_dir: str | None
    """None for a rehearsal, which loads the model and keeps nothing."""
    checkpoint: Checkpoint
    journal: str = ""
    acquisition: int = 0
    lanes: int = 1
    careful: bool = False
    """The last process died. Files are reported one by one, so that another death shows its file."""
    skip_first: Literal["driver", "pipeline"] | None = None
    """Who keeps dying of the frame at the cursor, which is to become a gap."""
    open_source: bool = True


class Conditions(Struct, tag=True, kw_only=True):
    paused: bool = False
    shed_evidence: str | None = None


class Fire(Struct, tag=True):
    tag: str
    deadline: float


class Stop(Struct, tag=True):
    pass


class Look(Struct, tag=True):
    ticket: int
    request: PreviewRequest | KeepRequest


Command = Conditions | Fire | Look | Stop


class Loaded(Struct, tag=True):
    model: str
    provider: str
    fallback: str | None


class Opened(Struct, tag=True):
    description: str
    live: bool


class Absent(Struct, tag=True):
    """The source cannot be opened, or has just gone away."""

    reason: str


class FirstFrame(Struct, tag=True):
    """A file source's first frame is about to be inspected, with nothing read past it."""


class Report(Struct, tag=True):
    events: list[Event]
    checkpoint: Checkpoint
    stage_s: dict[str, list[float]] = {}
    shed: str | None = None
    """Why these defects have no evidence."""


class Fired(Struct, tag=True):
    refusal: str | None


class Seen(Struct, tag=True):
    """The answer to a `Look`, unless that is `Staged`."""

    ticket: int
    answer: Preview | Refusal | None


class Staged(Struct, tag=True):
    """A kept frame is in `folder` of the staging folder, or `shed` says why not."""

    frame: FrameRef
    folder: str | None
    shed: str | None
    ticket: int | None = None


class Pulse(Struct, tag=True):
    queue_bytes: int
    readings: dict[str, float]


class Ended(Struct, tag=True):
    """`cause` is `finished`, `stopped`, `misconfigured`, or the reason of the gap that follows."""

    cause: str
    detail: str | None = None
    killed: bool = False
    """The process was killed from outside."""


Message = Loaded | Opened | Absent | FirstFrame | Report | Fired | Seen | Staged | Pulse | Ended

_encode = msgspec.json.Encoder().encode


def line(message: Launch | Command | Message) -> bytes:
    return _encode(message) + b"\n"
