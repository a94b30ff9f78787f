"""Divides the sources into tasks: by file, and a long file by its frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, repeat
from typing import NamedTuple

from inspectd.daemon.offline.pool import Died, Pool
from inspectd.daemon.offline.sources import Source, Total, read
from inspectd.daemon.offline.tasks import Parcel, Task
from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings, formats, parts
from inspectd.drivers.files.depth import Series
from inspectd.drivers.files.driver import Files
from inspectd.drivers.files.intake import Entry
from inspectd.drivers.files.parts import NEARBY, Part
from inspectd.drivers.files.picture import Place
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.errors import InspectdError
from inspectd.frame import Frame, Lost

# A task takes a tenth of a second to a few seconds: long beside its overhead, and cheap to repeat.
MOST_FILES, MOST_BYTES = 32, 4 * 2**20
MOST_FRAMES, MOST_PIXELS = 256, 100_000_000


@dataclass(eq=False)
class Route:
    """How a source's frames get to the workers, and back."""

    source: Source
    settings: FilesSettings | None = None
    """Of its files, where workers can read them."""
    entries: Sequence[Entry] = ()
    car: Instrument | None = None
    """The track car that gives the frames their chainage, once they are in order again."""
    series: Series = field(default_factory=Series)
    ended: bool = False
    finished: tuple[str, ...] = ()
    """A file whose remaining ranges are not needed."""

    def needs(self, task: Task | Parcel) -> bool:
        return not (self.ended or (isinstance(task, Task) and task.part.paths == self.finished))


class _File(NamedTuple):
    route: Route
    place: int
    cuts: Callable[[], list[Place]] = list
    """None of them for a file that goes with its neighbours."""


def plan(
    sources: Sequence[Source], opening: Opening, total: Total, sequence: bool, pool: Pool
) -> Iterator[tuple[Route, Task | Parcel]]:
    if opening.runs:
        yield from zip(repeat(Route(sources[0])), _parcels(read(sources, opening, total, sequence)))
        return
    routes = (_route(source, opening, total) for source in sources)
    files = pool.ahead(file for route in routes for file in _files(route, opening.shots, pool))
    for route, group in groupby(files, lambda file: file.route):
        if route.settings is None:
            yield from zip(repeat(route), _parcels(route.source.items(opening, Total(None))))
            continue
        entries, nearby = route.entries, 0 if opening.shots else NEARBY
        for (first, end), cuts in _spans(entries, group, opening.shots):
            own, before, after = (
                tuple(entry.path for entry in entries[max(low, 0) : high])
                for low, high in ((first, end), (first - nearby, first), (end, end + nearby))
            )
            sizes = {entry.path: entry.stamp.size for entry in entries[first:end]}
            for part in _ranges(Part(own, before, after, length=len(own)), cuts):
                yield route, Task(route.settings, part, sizes)


def _route(source: Source, opening: Opening, total: Total) -> Route:
    """Only files and a track car's files can be read in parts. Other drivers work on several frames."""
    try:
        driver = source.open(opening, total)
    except InspectdError:  # It is reported in its turn.
        return Route(source)
    files, car = driver, None
    if isinstance(driver, Instrument) and not opening.shots:
        from inspectd.drivers.instruments.track_car import TrackCar

        if isinstance(driver, TrackCar):
            files, car = driver.source, driver
    driver.close()
    return Route(source, *parts.listing(files), car) if isinstance(files, Files) else Route(source)


def _parcels(items: Iterable[Frame | Lost]) -> Iterator[Parcel]:
    parcel: Parcel = []
    for item in items:
        parcel.append(item)
        if len(parcel) >= MOST_FILES or weight(parcel) >= MOST_BYTES:
            yield parcel
            parcel = []
    if parcel:
        yield parcel


def weight(task: Task | Parcel) -> int:
    """The bytes of pixels that it carries."""
    return (
        0 if isinstance(task, Task) else sum(item.pixels.nbytes for item in task if isinstance(item, Frame))
    )


def _files(route: Route, shots: bool, pool: Pool) -> Iterator[_File]:
    """Workers look into the files, since finding a video's key frames means reading all of it."""
    if route.settings is None:
        yield _File(route, 0)
    for place, entry in enumerate(route.entries):
        is_video = formats.kind_by_name(entry.path) == "video"
        if formats.is_single(entry.path) or not (shots or is_video or entry.stamp.size > MOST_BYTES):
            yield _File(route, place)
        elif shots:
            yield _File(route, place, pool.submit(parts.as_shot, entry.path, route.settings))
        else:
            cuts = pool.submit(parts.cuts, entry.path, route.settings, MOST_FRAMES, MOST_PIXELS)
            yield _File(route, place, cuts)


def _spans(
    entries: Sequence[Entry], files: Iterable[_File], shots: bool
) -> Iterator[tuple[tuple[int, int], list[Place]]]:
    """Which files go together. The single images of a folder may be one shot, so those are never parted."""
    first = size = 0
    for _, place, find_cuts in files:
        cuts: list[Place] = []
        with suppress(Died):  # It is left whole, and is reported if it kills its reader too.
            cuts = find_cuts()
        if shots:
            full = entries[place].batch != entries[first].batch
        else:
            full = place - first >= MOST_FILES or size + entries[place].stamp.size > MOST_BYTES
        if place > first and (cuts or full):
            yield (first, place), []
            first, size = place, 0
        size += entries[place].stamp.size
        if cuts:
            yield (place, place + 1), cuts
            first, size = place + 1, 0
    if first < len(entries):
        yield (first, len(entries)), []


def _ranges(whole: Part, cuts: list[Place]) -> Iterator[Part]:
    if not cuts:
        yield whole
    for start, end in pairwise(cuts):
        last = end is cuts[-1]  # A file may hold more than it announces.
        yield replace(whole, start=start, end=None if last else end.frames, length=cuts[-1].frames)
