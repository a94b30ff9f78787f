"""Trains the thermography detector, and chooses its threshold on plates that it has not seen."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from torch import nn

from inspectd.dataset import DatasetError, Sample
from inspectd.pipelines.evaluation import FAINTEST, Evaluator, Figures, Outcome
from inspectd.pipelines.inference.detector import Detector, padded
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.thermography import SHIPPED
from inspectd.pipelines.thermography.labels import DEFECT, DOUBTFUL
from inspectd.pipelines.thermography.locate import boxes_of, locate
from inspectd.pipelines.thermography.planes import CHANNELS
from inspectd.pipelines.thermography.training.examples import Batches, Example, prepare
from inspectd.pipelines.training.detector import DenseDetector, detection_loss
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.loop import TrainingSettings, fit, hold_back
from inspectd.pipelines.training.weights import fold_norms, info_of, restore

STAGES = ((16, 1), (32, 2), (32, 2), (48, 2))
INFO = ModelInfo(
    pipeline="thermography",
    labels=(DEFECT,),
    thresholds=(FAINTEST,),
    channels=CHANNELS,
    deviation=24,
    heights=(144, 240, 512),
    widths=(144, 320, 640),
    stride=2,
    multiple=2 ** len(STAGES),
    margin=64,
)


class ThermographyTraining(TrainingSettings, frozen=True, kw_only=True):
    """Training of the thermography detector. The published methods need none."""

    false_findings: Annotated[float, Meta(ge=0)] = 0.06
    """The threshold is the lowest that gives at most this many false findings a validation plate."""

    def shipped(self) -> Path:
        return SHIPPED

    def fine_tuning(self) -> Mapping[str, object]:
        return {"steps": 800, "learning_rate": 0.0005, "rehearse": 150}

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        if self.start:
            info_of(self.start, INFO.pipeline)  # It names a wrong file before the shots are read.
        parts = [hold_back(samples, self) for samples in datasets]
        learnt, held = ([list(filter(None, map(prepare, part[side]))) for part in parts] for side in (0, 1))
        training, validation = list(chain(*learnt)), list(chain(*held))
        if not (training and validation and (not self.rehearse or any(learnt[:-1]))):
            raise DatasetError("too few shots show cooling: one is needed to learn from, and one to validate")
        left_out = sum(map(len, datasets)) - len(training) - len(validation)
        if self.rehearse:  # Half of the crops are the line's own, however few plates it has.
            training = list(chain(*learnt[:-1]))
            training = training * max(len(learnt[-1]) // len(training), 1) + learnt[-1]
        batches = Batches(training, self.batch, INFO)

        def build() -> nn.Module:
            blank = DenseDetector(INFO, STAGES)
            example = batches(np.random.default_rng(self.seed))[0]
            return fold_norms(restore(blank, self.start, example)) if self.start else blank

        network = fit(build, batches, detection_loss, self)

        probe = padded(validation[0].levels[0].planes, INFO)[None]
        with tempfile.TemporaryDirectory() as folder:
            export(network, INFO, probe, draft := Path(folder, "draft.onnx"))
            detector = Detector(Runner(draft, "cpu"), 0.2)
        outcomes = [_outcome(detector, example) for example in validation]
        for threshold in (np.arange(30, 96) / 100).tolist():
            figures = Evaluator(doubtful=DOUBTFUL).figures([o.above(threshold) for o in outcomes])
            if float(figures["false_findings_per_frame"] or 0) <= self.false_findings:
                break
        export(network, msgspec.structs.replace(INFO, thresholds=(threshold,)), probe, out)
        return {"threshold": threshold, "left_out_as_not_inspectable": left_out, **figures}


def _outcome(detector: Detector, example: Example) -> Outcome:
    detections = locate(detector, example.levels)
    boxes = boxes_of(detections, example.levels[0].planes.shape[1:])
    findings = [detection.finding(box) for detection, box in zip(detections, boxes, strict=True)]
    return Outcome(truths=example.truths, findings=findings, rank=findings[0].score if findings else 0)
