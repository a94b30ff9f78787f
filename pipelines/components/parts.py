"""Finds the parts on a board, and names them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection, Detector
from inspectd.pipelines.inference.model import ModelSettings

SHIPPED = Path(__file__).with_name("components.onnx")

Method = Literal["detector", "mfie"]


class PartSettings(ModelSettings, frozen=True, kw_only=True):
    """How parts are found and named."""

    method: Method = "detector"
    """`detector` finds and names each part. With `mfie`, the published network names what it finds."""

    def part_finder(self) -> "PartFinder":
        return PartFinder(self)


class PartFinder:
    """Holds no state, and is safe in threads. `model`, `provider` and `fallback` are as a pipeline's."""

    def __init__(self, settings: PartSettings) -> None:
        runner = settings.runner("components", SHIPPED)
        self.model, self.provider, self.fallback = runner.name, runner.provider, runner.fallback
        self._detector = Detector(runner, settings.threshold)

    def find(self, rgb: Pixels) -> list[Detection]:
        """The parts in H×W×3 bytes, strongest first. None of them fails a frame."""
        return self._detector.detect(rgb.transpose(2, 0, 1))

    def name(self, crops: Sequence[Pixels]) -> list[tuple[str, float]]:
        """The label and score of the part that fills each crop."""
        strongest = (self.find(crop)[:1] for crop in crops)
        return [(found[0].label, found[0].score) if found else ("unknown", 0.0) for found in strongest]
