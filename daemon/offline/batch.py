"""One inspection of files. Wherever the frames are judged, they are accounted for here, in order."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec import structs

from inspectd import plugins
from inspectd.daemon.config import StationConfig, StationSettings
from inspectd.daemon.offline.judge import Judge, Judged
from inspectd.daemon.offline.overlays import Overlays
from inspectd.daemon.offline.sources import Source, Total, read, read_ahead
from inspectd.daemon.station.inspector import Inspector
from inspectd.daemon.station.queue import Numbered
from inspectd.daemon.storage.journal import number
from inspectd.errors import SettingsError
from inspectd.events import Event
from inspectd.frame import Frame
from inspectd.pipeline import Pipeline

MOST_WORKERS = 256


class Batch:
    """`pipeline` and `driver` are the tables of a station. The other arguments are those of the command."""

    def __init__(
        self,
        pipeline: Mapping[str, Any],
        paths: Iterable[Path | str] | Path | str,
        *,
        driver: Mapping[str, Any] | None = None,
        sequence: bool = False,
        overlay: Path | str | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        if workers is not None and scheduler is not None:
            raise SettingsError("give either `workers` or `scheduler`: a scheduler has its own workers")
        if workers is not None and not 1 <= workers <= MOST_WORKERS:
            raise SettingsError(f"workers: expected 1 to {MOST_WORKERS}, got {workers}")
        keys, table = {"type": "files", **(driver or {})}, plugins.pipeline_settings(pipeline, where="")
        paths = [paths] if isinstance(paths, Path | str) else paths
        self._sources = [Source(str(p), plugins.driver_settings({**keys, "path": p})) for p in paths]
        if not self._sources:
            raise SettingsError("there is no path to inspect")
        settings = StationSettings(driver=keys, pipeline=dict(pipeline))
        self._config = StationConfig(pipeline["type"], Path(), settings, self._sources[0].settings, table)
        self._sequence, self._overlay, self._workers, self._scheduler = sequence, overlay, workers, scheduler
        self._total = Total(len(self._sources))

    @property
    def total(self) -> int | None:
        """How many results and gaps there will be, as far as is known so far."""
        return self._total.frames

    def events(self) -> Generator[Event]:
        """Those that a station would publish. Closing the generator stops the workers."""
        config, settings = self._config, self._config.pipeline
        self._total = total = Total(len(self._sources))
        spread = self._workers is not None or self._scheduler is not None
        if spread and "device" in settings.__struct_fields__:
            settings = structs.replace(settings, device="cpu")  # Only its tracker runs here.
        pipeline = settings.load()
        with ExitStack() as stack:
            overlays = stack.enter_context(closing(Overlays(Path(self._overlay)))) if self._overlay else None
            drafts = overlays.drafts if overlays else None
            judged: Iterator[Judged]
            if spread:
                from inspectd.daemon.offline import gather, pool, tasks

                workers = stack.enter_context(closing(pool.start(self._workers, self._scheduler)))
                job = tasks.Job(config, pipeline.model, drafts)
                judged = gather.Gatherer(job, workers).judged(self._sources, total, self._sequence)
            else:
                items = read(self._sources, settings.opening(), total, self._sequence)
                judged = map(Judge(config, pipeline, drafts), stack.enter_context(closing(read_ahead(items))))
            topics: dict[str, int] = {}
            for events in self._account(pipeline, judged, overlays):
                number(events, topics)
                yield from events

    def _account(
        self, pipeline: Pipeline, judged: Iterable[Judged], overlays: Overlays | None
    ) -> Iterator[list[Event]]:
        """Unless the files are a `sequence`, or carry chainage, each gets a tracker of its own."""
        inspector = Inspector(self._config, pipeline, 1, None)
        sequence, next_id, source = self._sequence, 0, None
        for item, outcome, pictures in judged:
            sequence = sequence or (isinstance(item, Frame) and item.chainage_m is not None)
            if item.source != source and not sequence:
                yield [*map(inspector.event, inspector.tracker.finish())]
                inspector.tracker, source = pipeline.tracker(None), item.source
            event, tracked = inspector.account(Numbered(next_id, item), outcome)
            next_id += event.frame.count
            if overlays and pictures:
                overlays.keep(item.source, pictures)
            yield [event, *map(inspector.event, tracked)]
        yield [*map(inspector.event, inspector.tracker.finish())]
