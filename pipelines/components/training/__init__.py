"""Trains either method on a user's labels, and chooses the threshold on boards that it has not seen."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inspectd.dataset import DatasetError, Sample
from inspectd.errors import SettingsError
from inspectd.pipelines.components.colour import colours
from inspectd.pipelines.components.evaluation import Scorecard
from inspectd.pipelines.components.labels import NOT_PARTS, UNNAMED
from inspectd.pipelines.components.mfie import Planes
from inspectd.pipelines.components.parts import SHIPPED, Method, PartSettings, network_of
from inspectd.pipelines.components.training.boards import Board, load
from inspectd.pipelines.components.training.mfie import train_mfie
from inspectd.pipelines.components.training.stages import TrainedNamer, train_proposer
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.training.loop import TrainingSettings, hold_back
from inspectd.settings import choices

FIRST_THRESHOLD = 0.5


class ComponentsTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of a components method. The first data set chooses the threshold."""

    steps: Annotated[int, Meta(ge=1)] = 1500
    """How many batches each network learns from."""
    batch: Annotated[int, Meta(ge=2, le=4096)] = 64
    """The crops in a batch. The proposer takes a quarter as many views."""
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.001
    """The peak of the one-cycle schedule."""
    method: Method = "detector"
    """As for the pipeline."""
    weights: tuple[Annotated[float, Meta(gt=0)], ...] | None = None
    """How much to learn from each data set, in their order. By default, the same from each."""
    labels: tuple[str, ...] | None = None
    """The kinds of part to learn. By default, all that the data sets name."""
    backbone: Path | None = None
    """ImageNet weights for the detector to start from, in place of the shipped model."""
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = None
    """The threshold, where it is known already. Then no board is held back, and there are no figures."""
    planes: Planes = "mfie"
    """What `mfie` sees: the paper's three planes, or plain `rgb` to compare with."""

    def __post_init__(self) -> None:
        if self.backbone and (self.start or self.method == "mfie"):
            raise ValueError(
                "`backbone` is a fresh start for the detector: it suits neither --from nor `mfie`"
            )

    def shipped(self) -> Path:
        return SHIPPED[self.method]

    def fine_tuning(self) -> dict[str, object]:
        return {"steps": 600, "learning_rate": 0.0004}

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        weights = self.weights or [1] * len(datasets)
        if len(weights) != len(datasets):
            raise SettingsError(f"weights: expected {len(datasets)}, one for each data set")
        first, held = (list(datasets[0]), []) if self.threshold else hold_back(datasets[0], self)
        if not (self.threshold or (first and any(sample.truths for sample in held))):
            raise DatasetError(
                "the first data set needs two labelled boards or more, so that one can be held back; "
                "or hold none back, with --set threshold=0.5"
            )
        sets = [first, *datasets[1:]]
        labels = self._labels(sets)
        method = self._mfie if self.method == "mfie" else self._detector
        return {"labels": " ".join(labels), **method(load(sets, weights, labels), labels, held, out)}

    def _labels(self, sets: Sequence[Sequence[Sample]]) -> list[str]:
        present = {truth.label for samples in sets for sample in samples for truth in sample.truths}
        if not (present := present - NOT_PARTS - UNNAMED):
            raise DatasetError("the boards to learn from have no labelled part")
        wanted = {label.lower() for label in self.labels or present}
        if absent := sorted(wanted - present):
            raise SettingsError(
                f"labels: no board to learn from has `{absent[0]}`; {choices(absent[0], present)}"
            )
        return sorted(wanted)

    def _detector(self, boards: list[Board], labels: list[str], held: list[Sample], out: Path) -> Figures:
        origin = self.backbone or self._start()
        namer = TrainedNamer(boards, labels, train_proposer(boards, origin, self), origin, self)
        threshold, figures = self.threshold or FIRST_THRESHOLD, {}
        if held:
            # A station may be reading `out`, so it never holds a threshold that is not final.
            with tempfile.TemporaryDirectory() as folder:
                namer.write(threshold, draft := Path(folder, out.name))
                card = self._scored(draft, held)
            figures = card.report(threshold := card.tally.best_threshold()).figures
        namer.write(threshold, out)
        return figures

    def _mfie(self, boards: list[Board], labels: list[str], held: list[Sample], out: Path) -> Figures:
        start = self._start() if self.start else None
        if start and start.info.planes != self.planes:
            raise SettingsError(f"planes: {self.start} sees `{start.info.planes}`, not `{self.planes}`")
        train_mfie(boards, labels, self.planes, start, self, out)
        return self._scored(out, held).report().figures if held else {}

    def _start(self) -> Runner:
        return network_of(self.method, self.start, PartSettings(device="cpu"))

    def _scored(self, model: Path, held: list[Sample]) -> Scorecard:
        card = Scorecard(PartSettings(method=self.method, model=model, device="cpu").part_finder())
        for sample in held:
            card.add(colours(sample.frame()), sample.truths)
        return card
