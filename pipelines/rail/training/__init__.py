"""Trains either rail method, and chooses its threshold on frames that it has not seen."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inspectd.dataset import DatasetError, Sample
from inspectd.errors import SettingsError
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.rail import SHIPPED, Method, RailSettings
from inspectd.pipelines.rail.labels import EVALUATOR
from inspectd.pipelines.rail.orbitcnn.pipeline import SHIPPED as SHIPPED_ORBITCNN
from inspectd.pipelines.rail.training.detection import INFO, Course
from inspectd.pipelines.rail.training.examples import Example, prepare
from inspectd.pipelines.rail.training.folds import held_groups
from inspectd.pipelines.rail.training.orbitcnn import Design
from inspectd.pipelines.training.loop import TrainingSettings, hold_back

REHEARSED = 0.5
"""The weight of the simulated frames, beside 1 for all the others."""


class RailTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of a rail method. The first data set chooses the threshold."""

    steps: Annotated[int, Meta(ge=1)] = 2000
    """How many batches to learn from. The detector's folds share them."""
    weights: tuple[Annotated[float, Meta(gt=0)], ...] | None = None
    """How much to learn from each data set, in their order. By default, the same from each."""
    pretrain: Annotated[int, Meta(ge=0)] = 0
    """Steps that teach the detector from random weights first. At 0 it starts from the shipped model."""
    folds: Annotated[int, Meta(ge=2, le=20)] = 3
    """The parts of the first data set that the detector holds back in turn, in place of `validation`."""
    refit: Annotated[float, Meta(ge=0, le=10)] = 0.4
    """Further steps on every frame, as a share of `steps`, once the detector's threshold is chosen."""
    recall_weight: Annotated[float, Meta(ge=0.1, le=10)] = 1
    """How many times more recall counts than precision in the detector's threshold: the beta of F-beta."""
    head_only: bool = False
    """As for the pipeline."""
    method: Method = "detector"
    """As for the pipeline."""
    orbitcnn: Design = Design()
    """The network and loss of that method, which starts from random weights unless `start` is given."""

    def __post_init__(self) -> None:
        if self.start and self.pretrain:
            raise ValueError("`pretrain` starts from random weights, so it cannot go on from a model")

    def shipped(self) -> Path:
        return SHIPPED_ORBITCNN if self.method == "orbitcnn" else SHIPPED

    def fine_tuning(self) -> Mapping[str, object]:
        if self.method == "orbitcnn":
            return {"rehearse": 300, "steps": 600, "learning_rate": 0.001}
        # The mean of the folds forgets far less than a refit of it. On a small set F1 is flat over a wide
        # span of thresholds, so that chance picks one, and a high one gives up what the old model found.
        return {"rehearse": 300, "refit": 0, "recall_weight": 1.5}

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        if self.start:
            RailSettings(method=self.method, model=self.start, device="cpu").load()  # It names a wrong file.
        own = len(datasets) - bool(self.rehearse)
        weights = list(self.weights or [1] * own)
        if len(weights) != own:
            raise SettingsError(f"weights: expected {own}, one for each data set")
        weights += [REHEARSED * sum(weights)] * bool(self.rehearse)
        # Simulated frames show the whole track, whatever the camera of this line shows.
        sets = [self._prepare(samples, self.head_only and n < own) for n, samples in enumerate(datasets)]
        left_out = sum(map(len, datasets)) - sum(map(len, sets))
        method = self._orbitcnn if self.method == "orbitcnn" else self._detector
        return {"left_out_for_no_rail": left_out, **method(sets, weights, out)}

    def _detector(self, sets: Sequence[Sequence[Example]], weights: Sequence[float], out: Path) -> Figures:
        folds = held_groups([example.sample for example in sets[0]], self.folds)
        held = set[str]().union(*folds)
        _check(len(folds) > 0, (example for example in sets[0] if example.sample.group in held))
        course = Course(sets, weights, self)
        start = (
            course.pretrained(self.pretrain, held)
            if self.pretrain
            else course.restored(self.start or SHIPPED)
        )
        network, outcomes = course.cross_validated(start, folds)
        threshold = EVALUATOR.best_threshold(outcomes, self.recall_weight)
        # Frames that the user marked stay unseen, so that `evaluate` can choose a threshold on them.
        is_marked = any(example.sample.split == "validation" for example in sets[0])
        if not is_marked and (steps := round(self.steps * self.refit)):
            network = course.continued(network, steps)
        course.export(network, threshold, out)
        return {"threshold": threshold, **EVALUATOR.figures([o.above(threshold) for o in outcomes])}

    def _orbitcnn(self, sets: Sequence[Sequence[Example]], weights: Sequence[float], out: Path) -> Figures:
        held = {sample.group for sample in hold_back([example.sample for example in sets[0]], self)[1]}
        first = [example for example in sets[0] if example.sample.group not in held]
        validation = [example for example in sets[0] if example.sample.group in held]
        _check(bool(first and validation), validation)
        return self.orbitcnn.train([first, *sets[1:]], weights, validation, self, out)

    def _prepare(self, samples: Sequence[Sample], head_only: bool) -> list[Example]:
        if self.method == "orbitcnn":
            examples = [e for sample in samples if (e := self.orbitcnn.prepare(sample, head_only))]
        else:
            examples = [e for sample in samples if (e := prepare(sample, INFO.widths[0], head_only))]
        if not examples:
            raise DatasetError(f"no rail was found in {samples[0].path}, nor in the frames that go with it")
        return examples


def _check(is_parted: bool, validation: Iterable[Example]) -> None:
    if not is_parted:
        raise DatasetError("the first data set needs two groups or more: one chooses the threshold")
    if not any(label == 0 for example in validation for label, _ in example.marks):
        raise DatasetError(
            "the validation part has no defect to choose a threshold on; add frames that have one, "
            "or give some the split `validation` in images.csv"
        )
