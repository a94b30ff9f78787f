"""Rail surface inspection: find the head, rectify it, check that it can be judged, and detect."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from inspectd.frame import Frame
from inspectd.pipeline import Inspection, Pipeline
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.model import ModelPipeline, ModelSettings
from inspectd.pipelines.rail.head import find_head
from inspectd.pipelines.rail.on_track import OnTrack
from inspectd.pipelines.rail.quality import blanked, unjudgeable
from inspectd.pipelines.rail.strip import mapped, planes, rectify

SHIPPED = Path(__file__).with_name("rail.onnx")


class RailSettings(ModelSettings, frozen=True, kw_only=True):
    """Surface defects on the head of one rail, seen from above."""

    head_only: bool = False
    """Take every frame whole, as the head alone with the rail along its longer side, and search for none."""
    head_width_mm: Annotated[float, Meta(ge=10, le=200)] = 72.0
    """The head's width, by which pixels become millimetres. The default is that of a 60E1 rail."""
    frame_length_m: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """How much rail a frame shows. Set it where pixels are not square, as on most line-scan cameras."""
    chainage_rises: Literal["down", "right", "up", "left"] = "down"
    """The way in the picture. It matters only until overlapping frames, or a cut defect, have shown it."""

    def load(self) -> Pipeline:
        downwards = self.chainage_rises in ("down", "right")
        return OnTrack(Rail(self), self.head_width_mm, self.frame_length_m, downwards)


class Rail(ModelPipeline):
    def __init__(self, settings: RailSettings) -> None:
        runner = settings.runner("rail", SHIPPED)
        super().__init__(runner)
        self._settings = settings
        self._detector = Detector(runner, settings.threshold)

    def inspect(self, frame: Frame) -> Inspection:
        head = find_head(frame, self._settings.head_only)
        if isinstance(head, str):
            height, width = frame.pixels.shape[:2]
            return Inspection(coverage=0, reason=head, unjudged=[(0, 0, width, height)])

        strip = rectify(frame, head, self._detector.info.widths[0])
        length, width = strip.pixels.shape
        stretches = unjudgeable(strip)
        coverage = 1 - sum(end - start for start, end, _ in stretches) / length
        # The rim of a shadow looks like a defect, but it is hidden only in a frame that cannot pass anyway.
        pixels = strip.pixels if coverage >= self._settings.min_coverage else blanked(strip.pixels, stretches)
        detections = self._detector.detect(planes(pixels)) if coverage else []
        reason = max(stretches, key=lambda s: s.end - s.start).reason if stretches else None
        return Inspection(
            coverage=round(coverage, 4),
            reason=reason,
            findings=[
                detection.finding(box := strip.box(detection.corners), area_px=box[2] * box[3])
                for detection in detections
            ],
            unjudged=[strip.box((0, start, width, end)) for start, end, _ in stretches],
            outline=[(x, y) for x, y in mapped((0, 0, 1, 1), head.to_frame()).round(1).tolist()],
            images={"strip": lambda: strip.pixels},
        )
