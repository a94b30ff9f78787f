"""Magnetic flux leakage: metal loss and welds in the record of an in-line inspection tool."""

from pathlib import Path
from typing import ClassVar, Literal

from inspectd.pipeline import Pipeline
from inspectd.pipelines.inference.runner import ModelError
from inspectd.pipelines.mfl.inspection import Mfl
from inspectd.pipelines.mfl.labels import PLAIN
from inspectd.pipelines.mfl.search import Search
from inspectd.pipelines.mfl.settings import ToolSettings
from inspectd.pipelines.mfl.tiles import Tiles

Method = Literal["detector", "entropy-cnn"]
SHIPPED: dict[Method, Path] = {
    "detector": Path(__file__).with_name("mfl-detector.onnx"),
    "entropy-cnn": Path(__file__).with_name("mfl-entropy-cnn.onnx"),
}


class MflSettings(ToolSettings, frozen=True, kw_only=True):
    """Metal loss and welds in a pipe, from sensor readings or pseudo-colour images of flux leakage."""

    takes_runs: ClassVar[bool] = True

    method: Method = "detector"
    """`detector` finds and sizes each feature. `entropy-cnn`, the published method, classifies stretches."""

    def load(self) -> Pipeline:
        runner = self.runner("mfl", SHIPPED[self.method])
        trained_for = "entropy-cnn" if PLAIN in runner.info.labels else "detector"
        if trained_for != self.method:
            raise ModelError(f'model {self.model}: it was trained for method = "{trained_for}"')
        return Mfl(runner, (Search if self.method == "detector" else Tiles)(runner, self.threshold), self)
