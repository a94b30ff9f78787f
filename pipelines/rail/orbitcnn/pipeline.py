"""The three parts in order, under the default's rules for what can be judged."""

from collections.abc import Sequence
from pathlib import Path

from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.rail.head import Head
from inspectd.pipelines.rail.inspection import RailMethod
from inspectd.pipelines.rail.orbitcnn.classification import LABELS, NAME, piece_scores
from inspectd.pipelines.rail.orbitcnn.front_end import checked_head
from inspectd.pipelines.rail.quality import Stretch, blanked
from inspectd.pipelines.rail.strip import Strip, rectify

SHIPPED = Path(__file__).with_name("orbitcnn.onnx")
QUALITY_WIDTH = 96
"""The strip's width at which the limits of sharpness hold, whatever the network takes."""


class Orbitcnn(RailMethod):
    def __init__(self, settings: ModelSettings, head_only: bool) -> None:
        runner = settings.runner(NAME, SHIPPED)
        super().__init__(runner, QUALITY_WIDTH, settings.min_coverage)
        self._classifier = Classifier(runner, batch=8)
        self._threshold = settings.threshold or runner.info.thresholds[1]
        self._head_only = head_only

    def head(self, frame: Frame) -> Head | str:
        return checked_head(frame, self._head_only)

    def findings(self, frame: Frame, head: Head, strip: Strip, hidden: Sequence[Stretch]) -> list[Finding]:
        """A classifier does not say where, so its one finding is the whole located rail."""
        length, width = strip.pixels.shape
        pixels = rectify(frame, head, self._classifier.info.widths[0]).pixels
        if hidden:
            scale = len(pixels) / length
            pixels = blanked(pixels, [Stretch(int(a * scale), int(b * scale), why) for a, b, why in hidden])
        score = round(float(piece_scores(self._classifier, pixels).max()), 4)
        box = strip.box((strip.margin, 0, width - strip.margin, length))
        return [Finding(label=LABELS[1], score=score, box=box)] if score >= self._threshold else []
