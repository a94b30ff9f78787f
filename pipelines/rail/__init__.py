"""Rail surface inspection: find the head, rectify it, check that it can be judged, and detect."""

from pathlib import Path

from inspectd.frame import Frame
from inspectd.pipeline import Inspection, Pipeline
from inspectd.pipelines.inference.detector import Detection, Detector
from inspectd.pipelines.inference.model import ModelPipeline, ModelSettings
from inspectd.pipelines.rail.head import find_head
from inspectd.pipelines.rail.quality import unjudgeable
from inspectd.pipelines.rail.strip import BLOCK, mapped, planes, rectify

SHIPPED = Path(__file__).with_name("rail.onnx")


class RailSettings(ModelSettings, frozen=True, kw_only=True):
    """Surface defects on the head of one rail, seen from above."""

    head_only: bool = False
    """Take every frame whole, as the head alone with the rail along its longer side, and search for none."""

    def load(self) -> Pipeline:
        return Rail(self)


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
        detections = self._detector.detect(planes(strip.pixels)) if coverage else []

        def is_clear(detection: Detection) -> bool:
            _, top, _, bottom = detection.corners
            return not any(start - BLOCK < bottom and top < end + BLOCK for start, end, _ in stretches)

        # The rim of a shadow looks like a defect. A doubt is dropped only from a frame that cannot pass.
        if coverage < self._settings.min_coverage:
            detections = list(filter(is_clear, detections))
        reason = max(stretches, key=lambda s: s.end - s.start).reason if stretches else None
        return Inspection(
            coverage=0 if head.cut_off else round(coverage, 4),
            reason="rail_cut_off" if head.cut_off else reason,
            findings=[
                detection.finding(box := strip.box(detection.corners), area_px=box[2] * box[3])
                for detection in detections
            ],
            unjudged=[strip.box((0, start, width, end)) for start, end, _ in stretches],
            outline=[(x, y) for x, y in mapped((0, 0, 1, 1), head.to_frame()).round(1).tolist()],
            images={"strip": lambda: strip.pixels},
        )
