"""Takes the workers' answers in order, and repeats each task whose answer is not that of one process."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import structlog

from inspectd.daemon.logs import describe
from inspectd.daemon.offline.judge import Judged
from inspectd.daemon.offline.plan import Route, plan, weight
from inspectd.daemon.offline.pool import Died, Pool, WorkerError
from inspectd.daemon.offline.sources import Source, Total
from inspectd.daemon.offline.tasks import Answer, Job, NotThere, Parcel, Task, perform, size_of
from inspectd.daemon.station.queue import lose
from inspectd.driver import Driver
from inspectd.drivers.files.clues import Unread, replay
from inspectd.drivers.files.folder import parent, printable
from inspectd.drivers.files.parts import Part, Seam
from inspectd.drivers.files.picture import Place
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.errors import InspectdError, SourceError
from inspectd.frame import Frame, Lost

Pending = Callable[[], Answer]
T = TypeVar("T", bound=Task | Parcel)

log = structlog.get_logger()


class Gatherer:
    def __init__(self, job: Job, pool: Pool) -> None:
        self._job, self._pool = job, pool
        self._opening = job.config.pipeline.opening()

    def judged(self, sources: Sequence[Source], total: Total, sequence: bool) -> Iterator[Judged]:
        tasks = plan(sources, self._opening, total, sequence, self._pool)
        started = ((route, *self._start(route, task)) for route, task in tasks if route.needs(task))
        for route, group in groupby(self._pool.ahead(started, lambda each: weight(each[1])), itemgetter(0)):
            judged = _unpacked(self._answers(route, (each[1:] for each in group)))
            try:
                yield from _with_chainage(route.car, judged) if route.car else judged
            except WorkerError:
                raise
            except InspectdError as error:
                route.ended, lost = True, route.source.lost(describe(error))
                yield Judged(lost, lost)

    def _start(self, route: Route, task: T) -> tuple[T, Pending]:
        if isinstance(task, Task):
            task = replace(task, series=route.series)
        return task, self._pool.submit(perform, self._job, task)

    def _answers(self, route: Route, started: Iterable[tuple[Any, Pending]]) -> Iterator[Answer]:
        if route.settings is None:
            for parcel, pending in started:
                yield from self._parcel(route, parcel, pending)
            return
        for (_, whole), group in groupby(started, lambda each: (each[0].part.paths, each[0].part.whole)):
            yield from self._files(route, *next(group)) if whole else self._ranges(route, group)  # noqa: B031

    def _parcel(self, route: Route, parcel: Parcel, pending: Pending) -> Iterator[Answer]:
        answer = self._survive(parcel, pending, retry=len(parcel) == 1)
        if not isinstance(answer, Died):
            yield answer
        elif len(parcel) == 1:
            lost = lose(parcel[0], "unreadable", _blame(answer))
            yield Answer([Judged(lost, lost)])
        else:
            for item in parcel:
                yield from self._parcel(route, *self._start(route, [item]))

    def _files(self, route: Route, task: Task, pending: Pending) -> Iterator[Answer]:
        """Whole files. Where they kill a worker, each is tried by itself."""
        several = len(task.part.paths) > 1 and not self._opening.shots
        answer = self._survive(task, pending, retry=not several)
        if isinstance(answer, Died) and several:
            for part in task.part.singly():
                yield from self._files(route, *self._start(route, replace(task, part=part)))
        elif isinstance(answer, Died):
            yield _given_up(task.part, answer)
        elif not answer.clues or _moved_on(route, task, answer):
            yield answer
        else:
            yield from self._files(route, *self._start(route, task))

    def _ranges(self, route: Route, started: Iterable[tuple[Task, Pending]]) -> Iterator[Answer]:
        """The ranges of one file. Damage at a cut, or a key frame that is none, shows at their seam."""
        seam: Seam | None = None
        trusted, misses = Place(), 0
        for task, pending in started:
            if seam and task.part.end is not None and seam.frames >= task.part.end:
                continue
            answer = self._survive(task, pending)
            part = (
                replace(task.part, start=trusted._replace(frames=seam.frames, key_at=None))
                if seam
                else task.part
            )
            if seam and not isinstance(answer, Died) and answer.first != seam:
                # To decode each range from far back would take quadratic time, so the rest becomes one.
                misses += 1
                part = part if misses == 1 else replace(part, end=None)
                answer = self._survive(*self._start(route, replace(task, part=part)))
            else:
                trusted, misses = task.part.start, 0
            yield _given_up(part, answer) if isinstance(answer, Died) else answer
            seam = None if isinstance(answer, Died) else answer.next
            if part.end is None or not (seam or isinstance(answer, Died)):
                route.finished = part.paths
                return

    def _survive(self, task: Task | Parcel, pending: Pending, retry: bool = True) -> Answer | Died:
        try:
            return pending()
        except Died as death:
            path = task.part.paths[0] if isinstance(task, Task) else task[0].source
            log.warning("a worker died", cause=str(death), at=path)
            if not retry:
                return death
            return self._survive(task, lambda: self._pool.alone(perform, self._job, task), retry=False)
        except WorkerError as error:
            if not isinstance(task, Task) or error.kind != NotThere.__name__:
                raise
            # A file that has changed here too is no fault of the worker's, and its reader reports it.
            sizes = {path: size for path, size in task.sizes.items() if size_of(path) == size}
            if sizes == task.sizes:
                raise
            task = replace(task, sizes=sizes)
            return self._survive(task, self._pool.submit(perform, self._job, task), retry)


def _moved_on(route: Route, task: Task, answer: Answer) -> bool:
    """Take the series past the answer's files, unless it gives them other depths than the worker did."""
    series = deepcopy(route.series)
    try:
        if replay(series, answer.clues) != replay(deepcopy(task.series), answer.clues):
            return False
    except Unread:
        return False
    route.series = series
    return True


def _blame(death: Died) -> str:
    return f"inspecting it keeps killing workers ({death})"


def _given_up(part: Part, death: Died) -> Answer:
    first, end = part.start.frames, max(part.end or part.length, part.start.frames + 1)
    detail = _blame(death) if part.whole else f"frames {first} to {end - 1}: {_blame(death)}"
    path = part.paths[0] if len(part.paths) == 1 else parent(part.paths[0])
    lost = Lost(reason="unreadable", count=end - first, detail=detail, source=printable(path))
    return Answer([Judged(lost, lost)])


def _unpacked(answers: Iterable[Answer]) -> Iterator[Judged]:
    for answer in answers:
        for item, outcome, pictures in answer.judged:
            if isinstance(item, Frame):
                item = replace(item, captured=time.monotonic() + item.captured)
            yield Judged(item, outcome, pictures)
        if answer.failure:
            raise SourceError(answer.failure)


class _Judged(Driver):
    """Frames that have been judged, as the source of an instrument."""

    live, description = False, "workers"

    def __init__(self, judged: Iterable[Judged]) -> None:
        self._judged = judged
        self.waiting: deque[Judged] = deque()

    def frames(self) -> Iterator[Frame | Lost]:
        for each in self._judged:
            self.waiting.append(each)
            yield each.item


def _with_chainage(car: Instrument, judged: Iterable[Judged]) -> Iterator[Judged]:
    car.source = source = _Judged(judged)
    for item in filter(None, car.frames()):
        yield source.waiting.popleft()._replace(item=item)
