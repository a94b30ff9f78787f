"""All that is done with a frame's pixels, here or on a worker."""

from pathlib import Path
from typing import NamedTuple

from inspectd.daemon.config import StationConfig
from inspectd.daemon.offline import overlays
from inspectd.daemon.station.inspector import Inspector
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection, Pipeline


class Judged(NamedTuple):
    item: Frame | Lost
    outcome: Inspection | Lost
    pictures: dict[str, str] | None = None
    """The name of each kind of picture among the drafts."""


class Judge:
    def __init__(self, config: StationConfig, pipeline: Pipeline, drafts: Path | None) -> None:
        self._inspector = Inspector(config, pipeline, 1, None)
        self._min_coverage, self._drafts = config.pipeline.min_coverage, drafts

    def __call__(self, item: Frame | Lost) -> Judged:
        outcome = self._inspector.judge(item)
        if self._drafts and isinstance(item, Frame) and isinstance(outcome, Inspection):
            verdict = outcome.verdict(self._min_coverage)
            return Judged(item, outcome, overlays.draw(self._drafts, item, outcome, verdict))
        return Judged(item, outcome)
