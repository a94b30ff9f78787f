"""The control socket in the state folder: one JSON line asks, and one answers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from inspectd.events import Box, Finding, FrameRef, Gap, Result, State, Verdict

SOCKET = "control.sock"


class StatusRequest(Struct, tag="status"):
    pass


class TriggerRequest(Struct, tag="trigger", kw_only=True):
    station: str
    tag: Annotated[str, Meta(min_length=1, max_length=256)]
    wait: bool
    deadline: float
    """After this moment on the host's monotonic clock, the trigger must not fire."""


class ResetRequest(Struct, tag="reset"):
    station: str


class PreviewRequest(Struct, tag="preview"):
    """Answered by a `Preview`, or by `Done` if there is none but the one with the key `after`."""

    station: str
    after: str | None = None


class KeepRequest(Struct, tag="keep"):
    """Keep the frame of a recent preview as evidence."""

    station: str
    key: str


class ProtectRequest(Struct, tag="protect"):
    """Exempt an evidence folder from pruning, for good."""

    folder: str


class Preview(Struct, tag="picture", kw_only=True):
    """A frame as it is best seen. Boxes are in pixels of the original, which is `width` by `height`."""

    key: str
    time: str
    frame: FrameRef
    verdict: Verdict
    reason: str | None
    chainage_m: float | None
    findings: list[Finding]
    failing: int
    """How many findings fail the frame, of which `findings` may hold only the surest."""
    unjudged: list[Box]
    width: int
    height: int
    jpeg: bytes


class Kept(Struct, tag="kept"):
    name: str


class Done(Struct, tag="done"):
    pass


class Archived(Struct, tag="archived"):
    path: str


class Refusal(Struct, tag="refusal"):
    reason: str


class Triggered(Struct, tag="triggered"):
    outcome: Result | Gap | None


class StationStatus(Struct, kw_only=True):
    """Counts are since the daemon started, or since a reload or reset last restarted the station."""

    pipeline: str
    state: State = "starting"
    reason: str | None = None
    pid: int | None = None
    source: str | None = None
    model: str | None = None
    provider: str | None = None
    inspected: dict[Verdict, int] = {}
    missed: int = 0
    defects: int = 0
    frames_per_s: float = 0
    latency_ms: float | None = None
    verdict: Verdict | None = None


class DaemonStatus(Struct, tag="daemon", kw_only=True):
    healthy: bool
    journal: str
    seq: int
    storage: str
    reload_error: str | None
    stations: dict[str, StationStatus]


Request = StatusRequest | TriggerRequest | ResetRequest | PreviewRequest | KeepRequest | ProtectRequest
Reply = DaemonStatus | Triggered | Archived | Preview | Kept | Done | Refusal


@contextmanager
def address(state_dir: Path) -> Iterator[str]:
    """The socket's path by way of its open folder, since a socket address holds only 107 bytes."""
    folder = os.open(state_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
