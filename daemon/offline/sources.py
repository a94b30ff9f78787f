"""The paths to inspect. One that cannot be read becomes a loss."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from inspectd.daemon.logs import describe, redact
from inspectd.driver import Driver, DriverSettings, Opening
from inspectd.errors import InspectdError
from inspectd.frame import Frame, Lost


@dataclass(slots=True)
class Total:
    """Each source counts as one frame until it is opened."""

    frames: int | None

    def add(self, driver: Driver) -> None:
        self.frames = self.frames and driver.total and self.frames + driver.total - 1


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    name: str
    settings: DriverSettings

    def open(self, opening: Opening, total: Total) -> Driver:
        driver = self.settings.open(opening)
        if driver.live or getattr(self.settings, "watch", False):
            driver.close()
            raise InspectdError("a source that never ends needs `inspectd run`")
        total.add(driver)
        return driver

    def items(self, opening: Opening, total: Total) -> Iterator[Frame | Lost]:
        try:
            with closing(self.open(opening, total)) as driver:
                yield from filter(None, driver.frames())
        except InspectdError as error:
            yield self.lost(describe(error))

    def lost(self, detail: str) -> Lost:
        return Lost(reason="unreadable", detail=detail, source=redact(self.name))


def read(sources: Iterable[Source], opening: Opening, total: Total, sequence: bool) -> Iterator[Frame | Lost]:
    """All their frames. The files of a run are joined only in a `sequence`, and then across the sources."""
    if opening.runs:
        opening = replace(opening, unrelated=True)
    items = (item for source in sources for item in source.items(opening, total))
    if opening.runs and sequence:
        from inspectd.drivers.files.joining import joined

        return filter(None, joined(items))
    return items


def read_ahead(items: Iterator[Frame | Lost]) -> Generator[Frame | Lost]:
    """The next frame is decoded while this one is inspected."""
    with ThreadPoolExecutor(1, "read-ahead") as reader:
        ahead = reader.submit(next, items, None)
        while (item := ahead.result()) is not None:
            ahead = reader.submit(next, items, None)
            yield item
