"""Calls to the daemon on this host, which is named by its configuration file or its state folder."""

import secrets
import socket
import time
from pathlib import Path
from typing import Literal, TypeVar, overload

import msgspec

from inspectd import control
from inspectd.config import read
from inspectd.errors import DaemonUnreachable, InspectdError, NotRunning, TriggerRefused
from inspectd.events import Gap, Result

# The part has moved on by then, and a person may be standing at the lamps.
FIRE_WITHIN_S = 1.0

R = TypeVar("R")


def status(config: str | Path, *, timeout: float = 5) -> control.DaemonStatus:
    return _ask(Path(config), control.StatusRequest(), control.DaemonStatus, InspectdError, timeout)


@overload
def trigger(
    config: str | Path, station: str, tag: str | None = ..., *, wait: Literal[True], timeout: float = ...
) -> Result | Gap: ...
@overload
def trigger(
    config: str | Path, station: str, tag: str | None = ..., *, wait: bool = ..., timeout: float = ...
) -> Result | Gap | None: ...
def trigger(
    config: str | Path, station: str, tag: str | None = None, *, wait: bool = False, timeout: float = 60
) -> Result | Gap | None:
    """Take one frame or shot now, or raise TriggerRefused.

    With `wait`, return that part's result, or the gap that stands in its place. Without, return None,
    or that gap if the trigger has already failed.
    """
    request = control.TriggerRequest(
        station=station,
        tag=new_tag() if tag is None else tag,
        wait=wait,
        deadline=time.monotonic() + min(FIRE_WITHIN_S, timeout),
    )
    return _ask(Path(config), request, control.Triggered, TriggerRefused, timeout).outcome


def reset(config: str | Path, station: str, *, timeout: float = 60) -> Path:
    """Start the station's history of defects afresh. Returns the file that keeps the old one."""
    return Path(
        _ask(Path(config), control.ResetRequest(station), control.Archived, InspectdError, timeout).path
    )


def new_tag() -> str:
    return f"trigger-{secrets.token_hex(4)}"


def _ask(
    config: Path, request: control.Request, kind: type[R], refusal: type[InspectdError], timeout: float
) -> R:
    state_dir = config if config.is_dir() else read(config, "state_dir").state_dir
    try:
        with socket.socket(socket.AF_UNIX) as link, control.address(state_dir) as address:
            link.settimeout(timeout)
            link.connect(address)
            link.sendall(msgspec.json.encode(request) + b"\n")
            with link.makefile("rb") as replies:
                line = replies.readline()
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunning(f"no daemon is running on {state_dir}") from None
    except TimeoutError:
        raise DaemonUnreachable(f"the daemon on {state_dir} did not answer in {timeout:g} s") from None
    except OSError as error:
        raise DaemonUnreachable(f"cannot reach the daemon on {state_dir}: {error.strerror}") from None
    if not line:
        raise DaemonUnreachable(f"the daemon on {state_dir} ended before it answered")
    reply = msgspec.json.decode(line, type=control.Reply)
    if isinstance(reply, control.Refusal):
        raise refusal(reply.reason)
    assert isinstance(reply, kind)
    return reply
