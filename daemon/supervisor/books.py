"""Closes a station's books from its last checkpoint, however its process ended."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from inspectd.daemon.clock import now
from inspectd.daemon.config import StationConfig
from inspectd.daemon.messages import Checkpoint, Ended
from inspectd.daemon.storage.folders import HISTORIES
from inspectd.errors import InspectdError
from inspectd.events import Event, Gap

ORDERLY = ("finished", "stopped")


def settle(books: Checkpoint, ended: Ended) -> tuple[list[Event], Checkpoint]:
    """The events that the station still owes, and its checkpoint once they are committed.

    Frames in flight from a live source are gone, and nobody knows how many. Those of a file source
    are read again from its cursor, so they make no gap.
    """
    events: list[Event] = [replace(defect, evidence={}) for defect in books.owed]
    if books.acquisition is not None:
        orderly = ended.cause in ORDERLY
        gap = Gap(
            station=books.station,
            time=now(),
            model=books.model,
            acquisition=books.acquisition,
            first_id=books.next_id,
            count=None,
            reason="shutdown" if orderly else ended.cause,
            detail=ended.detail,
        )
        events += [
            replace(gap, first_id=first, count=1, tag=tag)
            for first, tag in enumerate(books.triggers, books.next_id)
        ]
        if books.live and not orderly:
            events.append(replace(gap, first_id=books.next_id + len(books.triggers)))
    return events, replace(books, acquisition=None, next_id=0, triggers=[], owed=[])


def take_over(config: StationConfig, known: Iterable[Checkpoint]) -> list[Checkpoint]:
    """The station's checkpoints as it starts, with the cursor moved to that of its pipeline."""
    own = {books.pipeline: books for books in known if books.station == config.name}
    current = own.get(config.pipeline_type, Checkpoint(station=config.name, pipeline=config.pipeline_type))
    newest = next((books for books in own.values() if books.cursor), current)
    current = replace(current, driver=newest.driver, cursor=newest.cursor)
    return [*(replace(books, cursor=None) for books in own.values()), current]


def for_driver(books: Checkpoint, driver: str) -> Checkpoint:
    """Another kind of driver starts afresh. The stored cursor stands until that driver has opened."""
    return books if books.driver == driver else replace(books, driver=driver, cursor=None)


def require_history(books: Checkpoint) -> bytes:
    if books.tracker is None:
        raise InspectdError(f"the station `{books.station}` has no history to reset")
    return books.tracker


def start_afresh(books: Checkpoint, state_dir: Path, seq: int) -> tuple[Path, Checkpoint]:
    """Put the tracker's state, as it stands at `seq`, into a file. Returns it, and the checkpoint without."""
    history = require_history(books)
    path = state_dir / HISTORIES / f"{books.station}.{books.pipeline}.{seq}"
    try:
        with path.open("wb") as file:
            file.write(history)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InspectdError(f"cannot keep the old history in {path}: {error.strerror}") from None
    return path, replace(books, tracker=None)
