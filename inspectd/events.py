"""The events that inspectd publishes. The JSON Schema in the docs is generated from these."""

from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

SCHEMA = 1

Verdict = Literal["pass", "fail", "not_inspectable"]
State = Literal["starting", "running", "down", "paused", "stopped", "finished"]
Box = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the original frame."""


class Finding(Struct, frozen=True, kw_only=True):
    """Something seen in a frame. It `fails` the frame, or is harmless. Keys of `measures` end in a unit."""

    label: str
    score: float
    box: Box
    measures: dict[str, int | float | str | None] = {}
    fails: bool = True


class FrameRef(Struct, frozen=True, kw_only=True):
    """The frame ids from `id` to `id + count - 1` of one acquisition."""

    acquisition: int
    id: int
    count: int = 1
    source: str | None = None
    tag: str | None = None
    origin_px: int | UnsetType = UNSET
    """For a chunk of a long run only: how many samples precede it. Boxes start at the chunk."""


class Journalled(Struct, kw_only=True, tag_field="type", tag=str.lower):
    """The fields of every event but the heartbeat. `seq` and `prev` are set as it is committed."""

    schema: int = SCHEMA
    seq: int = 0
    prev: int = 0
    station: str
    time: str
    model: str | None = None
    """The name and hash of the station's model. It is null until the model has loaded."""

    @property
    def topic(self) -> str:
        return f"{self.__struct_config__.tag}.{self.station}."


class Result(Journalled, kw_only=True):
    """One frame or shot was inspected."""

    pipeline: str
    frame: FrameRef
    verdict: Verdict
    reason: str | None
    coverage: float
    findings: list[Finding]
    model: str
    latency_ms: float
    chainage_m: float | None = None


class Defect(Journalled, kw_only=True):
    """A physical defect is new, or has grown. The paths in `evidence` start at the state folder."""

    pipeline: str
    frame: FrameRef
    finding: Finding
    defect_id: str
    evidence: dict[str, str]


class Gap(Journalled, kw_only=True):
    """Frames were not inspected. `count` is null where a crash or an unplug hides their number."""

    acquisition: int
    first_id: int
    count: int | None
    reason: str
    detail: str | None = None
    source: str | None = None
    tag: str | None = None

    @property
    def frame(self) -> FrameRef:
        """Its frames as a result would name them, with an unknown count as 0."""
        return FrameRef(
            acquisition=self.acquisition,
            id=self.first_id,
            count=self.count or 0,
            source=self.source,
            tag=self.tag,
        )


class Uninspected(Journalled, kw_only=True):
    """A stretch of track or pipe was passed, and only the share `coverage` of it was judged."""

    pipeline: str
    from_m: float
    to_m: float
    coverage: float
    reason: str


class Status(Journalled, kw_only=True):
    """A station changed state."""

    state: State
    reason: str | None


class Heartbeat(Struct, kw_only=True, tag_field="type", tag="heartbeat"):
    """Sent each second, and not journalled. `health` is `ok`, or what cannot be stored and why."""

    schema: int = SCHEMA
    time: str
    journal: str
    health: str
    topics: dict[str, int]

    @property
    def topic(self) -> str:
        return "heartbeat.."


Event = Result | Defect | Gap | Uninspected | Status

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Event | Heartbeat).decode
