"""What a worker does: it reads a part, judges its frames, and answers with everything but their pixels."""

import secrets
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, cast

from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import describe
from inspectd.daemon.offline.judge import Judge, Judged
from inspectd.drivers.files import FilesSettings
from inspectd.drivers.files.clues import Clue
from inspectd.drivers.files.depth import Series
from inspectd.drivers.files.folder import printable, stamp_of
from inspectd.drivers.files.parts import Part, PartFiles, Seam
from inspectd.errors import InspectdError, SourceError
from inspectd.frame import Frame, Lost, Pixels
from inspectd.pipeline import Inspection

MOST_JOBS = 4
"""Whose models a cluster's worker keeps loaded."""


@dataclass(frozen=True, slots=True)
class Job:
    config: StationConfig
    model: str
    drafts: Path | None
    id: str = field(default_factory=secrets.token_hex)


@dataclass(frozen=True, slots=True)
class Task:
    """A part for the worker to read."""

    settings: FilesSettings
    part: Part
    sizes: dict[str, int]
    """What the worker must find, or else it does not see the same files."""
    series: Series = field(default_factory=Series)


Parcel = list[Frame | Lost]
"""Frames that are sent to a worker, since only one reader can tell them in order."""


@dataclass(slots=True)
class Answer:
    judged: list[Judged] = field(default_factory=list)
    """A frame's `captured` is relative to the end of its judging, since hosts share no clock."""
    clues: list[Clue] = field(default_factory=list)
    first: Seam | None = None
    next: Seam | None = None
    failure: str | None = None
    """Why the source can be read no further."""


class NotThere(InspectdError):
    """A worker does not find a file as it was listed."""


class Elsewhere:
    """Stands in for pixels that have stayed on a worker, so that no tracker takes others for them."""

    def __init__(self, pixels: Pixels) -> None:
        self.shape, self.dtype, self.ndim = pixels.shape, pixels.dtype, pixels.ndim

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise InspectdError(
            "this pipeline's tracker reads pixels, which stay on the workers; "
            "use one process, or pass what it needs in `Inspection.trace`"
        )

    __array__ = __getitem__ = refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Pickle and NumPy look for their optional methods.
            raise AttributeError(name)
        self.refuse()


def size_of(path: str) -> int | None:
    return stamp.size if (stamp := stamp_of(path)) else None


def perform(job: Job, task: Task | Parcel) -> Answer:
    judge, answer = _judge(job), Answer()
    if not isinstance(task, Task):
        return Answer([_without_pixels(judge(_arrived(item))) for item in task])
    for path, size in task.sizes.items():
        if (found := size_of(path)) != size:
            how = "is not there" if found is None else f"has {found} bytes there, and {size} here"
            raise NotThere(printable(f"{path} {how}; workers need the same files under the same paths"))
    try:
        with closing(
            PartFiles(task.settings, job.config.pipeline.opening(), task.part, task.series)
        ) as driver:
            answer.clues = driver.clues
            for item in filter(None, driver.frames()):
                answer.judged.append(_without_pixels(judge(item)))
            answer.first, answer.next = driver.first, driver.next
    except SourceError as error:
        answer.failure = describe(error)
    return answer


def _arrived(item: Frame | Lost) -> Frame | Lost:
    return replace(item, captured=time.monotonic()) if isinstance(item, Frame) else item


def _without_pixels(judged: Judged) -> Judged:
    item, outcome, pictures = judged
    if isinstance(item, Frame):
        absent = Elsewhere(item.pixels)
        age_s = time.monotonic() - item.captured
        chunk = item.chunk and replace(item.chunk, before=None, after=None)
        item = replace(item, pixels=cast(Pixels, absent), chunk=chunk, captured=-age_s, cursor=None)
        if isinstance(outcome, Inspection):
            outcome = replace(outcome, images=dict.fromkeys(outcome.images, absent.refuse))
    return Judged(item, outcome, pictures)


_judges: dict[str, Judge] = {}
_loading = threading.Lock()  # The threads of a Dask worker share one model.


def _judge(job: Job) -> Judge:
    with _loading:
        if job.id not in _judges:
            pipeline = job.config.pipeline.load()
            if pipeline.model != job.model:
                raise InspectdError(f"its model is {pipeline.model}, and this host's is {job.model}")
            if job.drafts and not job.drafts.is_dir():
                raise InspectdError(f"{job.drafts.parent} is not shared with it, so it cannot write overlays")
            if len(_judges) >= MOST_JOBS:
                del _judges[next(iter(_judges))]
            _judges[job.id] = Judge(job.config, pipeline, job.drafts)
        return _judges[job.id]
