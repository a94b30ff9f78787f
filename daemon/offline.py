"""Inspects files with no daemon and no state, through the same code as a station."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import describe, redact
from inspectd.daemon.station.inspector import Inspector
from inspectd.daemon.station.queue import Numbered
from inspectd.daemon.storage.journal import number
from inspectd.driver import DriverSettings, Opening
from inspectd.errors import InspectdError
from inspectd.events import Event
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection


@dataclass(frozen=True, slots=True)
class Step:
    """The events of one frame, with the frame and what was seen in it where it was inspected."""

    events: Sequence[Event]
    view: tuple[Frame, Inspection] | None


class Batch:
    """Frames from several sources in turn. A source that cannot be read becomes a loss."""

    def __init__(self, sources: Sequence[tuple[str, DriverSettings]], shots: bool) -> None:
        self.total: int | None = len(sources)
        """How many frames there are, as far as is known so far."""
        self._sources = sources
        self._opening = Opening(shots=shots)

    def __iter__(self) -> Iterator[Frame | Lost]:
        """The next frame is decoded while this one is inspected."""
        items = self._read()
        with ThreadPoolExecutor(1, "read-ahead") as reader:
            ahead = reader.submit(next, items, None)
            while (item := ahead.result()) is not None:
                ahead = reader.submit(next, items, None)
                yield item

    def _read(self) -> Iterator[Frame | Lost]:
        for name, settings in self._sources:
            try:
                with closing(settings.open(self._opening)) as driver:
                    if driver.live or getattr(settings, "watch", False):
                        raise InspectdError("a source that never ends needs `inspectd run`")
                    self.total = self.total and driver.total and self.total + driver.total - 1
                    yield from filter(None, driver.frames())
            except InspectdError as error:
                yield Lost(reason="unreadable", detail=describe(error), source=redact(name))


def inspect(config: StationConfig, items: Iterable[Frame | Lost], *, sequence: bool) -> Iterator[Step]:
    """Unless the files are a `sequence`, or carry chainage, each gets a tracker of its own."""
    pipeline = config.pipeline.load()
    inspector = Inspector(config, pipeline, 1, None)
    topics: dict[str, int] = {}

    def step(events: list[Event], view: tuple[Frame, Inspection] | None = None) -> Step:
        number(events, topics)
        return Step(events, view)

    next_id, source = 0, None
    for item in items:
        sequence = sequence or (isinstance(item, Frame) and item.chainage_m is not None)
        if item.source != source and not sequence:
            yield step([*map(inspector.event, inspector.tracker.finish())])
            inspector.tracker, source = pipeline.tracker(None), item.source
        outcome = inspector.judge(item)
        event, tracked = inspector.account(Numbered(next_id, item), outcome)
        next_id += event.frame.count
        view = (item, outcome) if isinstance(item, Frame) and isinstance(outcome, Inspection) else None
        yield step([event, *map(inspector.event, tracked)], view)
    yield step([*map(inspector.event, inspector.tracker.finish())])
