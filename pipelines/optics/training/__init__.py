"""Trains either method of `optics`, on simulated sets, a facility's own, or both."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from torch import nn

from inspectd.dataset import DatasetError, Sample
from inspectd.pipelines import optics
from inspectd.pipelines.evaluation import Figures, Outcome
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.optics import Method, OpticsSettings
from inspectd.pipelines.optics.planes import MULTIPLE
from inspectd.pipelines.optics.scoring import EVALUATOR
from inspectd.pipelines.optics.tiles import LABELS, MIDDLE, TILE
from inspectd.pipelines.optics.training import crops, network, tiles
from inspectd.pipelines.training.classifier import train_classifier
from inspectd.pipelines.training.detector import detection_loss
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit, hold_back
from inspectd.pipelines.training.weights import fold_norms, info_of, restore

LOWEST_THRESHOLD = 0.3
DETECTOR = ModelInfo(
    pipeline="optics-detector",
    labels=LABELS[1:],
    thresholds=(LOWEST_THRESHOLD,),
    channels=3,
    deviation=32,
    heights=(crops.SIDE, 256, 304, 512, 1024),
    widths=(crops.SIDE, 256, 304, 512, 1024),
    stride=2,
    multiple=MULTIPLE,
    margin=80,
)
TILE_CNN = ModelInfo(
    pipeline="optics-tile-cnn",
    labels=LABELS,
    thresholds=(0.5, 0.5),
    harmless=LABELS[:1],
    mean=MIDDLE,
    deviation=32,
    heights=(TILE,),
    widths=(TILE,),
)
RECIPES = {
    "detector": {"steps": 16000, "batch": 12, "learning_rate": 0.01},
    "start": {"steps": 8000, "batch": 12, "learning_rate": 0.001},
    "tile-cnn": {"steps": 600, "batch": 500, "learning_rate": 0.003},
}


class OpticsTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of either method. The first data set gives the validation part."""

    method: Method = "detector"
    """As for the pipeline."""
    steps: Annotated[int, Meta(ge=0)] = 0
    """How many batches to learn from. 0 takes 16000 for the detector, and 600 for `tile-cnn`."""
    batch: Annotated[int, Meta(ge=0, le=4096)] = 0
    """The examples in a batch. 0 takes 12 crops for the detector, and 500 tiles for `tile-cnn`."""
    learning_rate: Annotated[float, Meta(ge=0, le=1)] = 0
    """The peak of the one-cycle schedule. 0 takes 0.01 for the detector, and 0.003 for `tile-cnn`."""
    false_sites: Annotated[float, Meta(ge=0)] = 0.1
    """The false sites in a validation frame that the detector's threshold allows."""

    def shipped(self) -> Path:
        return Path(optics.__file__).with_name(f"optics-{self.method}.onnx")

    def fine_tuning(self) -> Mapping[str, object]:
        if self.method == "tile-cnn":
            return {"steps": 150, "learning_rate": 0.0003, "rehearse": 60}
        return {"steps": 1500, "rehearse": 200}

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        if self.start:
            info_of(self.start, f"optics-{self.method}")  # It names a wrong file before the frames are read.
        defaults = RECIPES["start" if self.start and self.method == "detector" else self.method]
        recipe = {key: getattr(self, key) or value for key, value in defaults.items()}
        settings = msgspec.structs.replace(self, **recipe)
        first, held = hold_back(datasets[0], self)
        if not (first and held):
            raise DatasetError("the first data set needs two groups or more: one is for validation")
        sets = [first, *datasets[1:]]
        ignored = EVALUATOR.harmless | EVALUATOR.doubtful
        if all(truth.label in ignored for part in sets for sample in part for truth in sample.truths):
            raise DatasetError("boxes.csv has no site to learn from outside the validation and test parts")
        if self.method == "detector":
            return settings._train_detector(sets, held, out)
        training, validation = tiles.examples(s for part in sets for s in part), tiles.examples(held)
        build = network.tile_classifier
        return train_classifier(build, TILE_CNN, training, validation, settings, out, augment=tiles.augment)

    def _train_detector(self, sets: Sequence[Sequence[Sample]], held: Sequence[Sample], out: Path) -> Figures:
        examples = [[crops.prepare(sample, DETECTOR) for sample in part] for part in sets]
        example = examples[0][0].planes[None]

        def build() -> nn.Module:
            blank = network.detector(DETECTOR)
            return fold_norms(restore(blank, self.start, example)) if self.start else blank

        trained = fit(
            build, lambda rng: crops.batch(examples, self.batch, DETECTOR, rng), detection_loss, self
        )
        with tempfile.TemporaryDirectory() as folder:
            export(trained, DETECTOR, example, draft := Path(folder, "draft.onnx"))
            pipeline = OpticsSettings(model=draft, device="cpu").load()
        outcomes = []
        for sample in held:
            inspection = pipeline.inspect(sample.frame())
            rank = max((finding.score for finding in inspection.findings), default=0)
            judged = inspection.coverage > 0
            outcomes.append(
                Outcome(truths=sample.truths, findings=inspection.findings, rank=rank, judged=judged)
            )
        threshold = min(max(EVALUATOR.threshold(outcomes, self.false_sites), LOWEST_THRESHOLD), 0.99)
        export(trained, msgspec.structs.replace(DETECTOR, thresholds=(threshold,)), example, out)
        return {"threshold": threshold, **EVALUATOR.figures([o.above(threshold) for o in outcomes])}
