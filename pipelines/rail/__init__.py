"""Rail surface inspection: find the head, rectify it, check that it can be judged, and detect."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipeline import Pipeline
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.rail.head import Head, find_head
from inspectd.pipelines.rail.inspection import RailMethod
from inspectd.pipelines.rail.on_track import OnTrack
from inspectd.pipelines.rail.quality import Stretch, blanked
from inspectd.pipelines.rail.strip import Strip, planes, with_roughness

SHIPPED = Path(__file__).with_name("rail.onnx")

Method = Literal["detector", "orbitcnn"]


class RailSettings(ModelSettings, frozen=True, kw_only=True):
    """Surface defects on the head of one rail, seen from above."""

    method: Method = "detector"
    """`detector` finds and places each mark. `orbitcnn`, the published method, judges the rail as a whole."""
    head_only: bool = False
    """Take every frame whole, as the head alone with the rail along its longer side, and search for none."""
    head_width_mm: Annotated[float, Meta(ge=10, le=200)] = 72.0
    """The head's width, by which pixels become millimetres. The default is that of a 60E1 rail."""
    frame_length_m: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """How much rail a frame shows. Set it where pixels are not square, as on most line-scan cameras."""
    chainage_rises: Literal["down", "right", "up", "left"] = "down"
    """The way in the picture. It matters only until overlapping frames have shown it."""

    def load(self) -> Pipeline:
        downwards = self.chainage_rises in ("down", "right")
        method: RailMethod
        if self.method == "orbitcnn":
            from inspectd.pipelines.rail.orbitcnn.pipeline import Orbitcnn

            method = Orbitcnn(self, self.head_only)
        else:
            method = Rail(self)
        return OnTrack(method, self.head_width_mm, self.frame_length_m, downwards)


class Rail(RailMethod):
    def __init__(self, settings: RailSettings) -> None:
        runner = settings.runner("rail", SHIPPED)
        super().__init__(runner, runner.info.widths[0], settings.min_coverage)
        self._head_only = settings.head_only
        self._detector = Detector(runner, settings.threshold)

    def head(self, frame: Frame) -> Head | str:
        return find_head(frame, self._head_only)

    def findings(self, frame: Frame, head: Head, strip: Strip, hidden: Sequence[Stretch]) -> list[Finding]:
        pixels = blanked(strip.pixels, hidden) if hidden else strip.pixels
        return [
            detection.finding(box := strip.box(detection.corners), area_px=box[2] * box[3])
            for detection in self._detector.detect(with_roughness(planes(pixels)))
        ]
