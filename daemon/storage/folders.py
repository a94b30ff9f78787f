"""Where things lie in the state folder, and the lock that gives it to one daemon."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspectd.errors import InspectdError

JOURNAL = "journal.sqlite"
EVIDENCE = "evidence"
KEPT = "kept"
"""Inside the evidence folder: frames that were kept for review, and not for a defect."""
REVIEWS = "reviews.sqlite"
INDEX = "console-index.sqlite"
HISTORIES = "histories"
RESERVE = "reserve"
FRAME_FOLDER = re.compile(r"(?P<number>\d{9,})-(?P<station>[^/]+)-(?P<acquisition>\d+)-(?P<id>\d+)")


def driver_folder(state_dir: Path, station: str) -> Path:
    folder = state_dir / "stations" / station
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def staging_folder(state_dir: Path, station: str) -> Path:
    return state_dir / EVIDENCE / ".incoming" / station


@contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, so there is never a stale one."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        folder = os.open(state_dir, os.O_RDONLY)
    except OSError as error:
        raise InspectdError(f"state_dir: cannot use {state_dir}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InspectdError(f"another daemon is already running on {state_dir}") from None
        yield
    finally:
        os.close(folder)
