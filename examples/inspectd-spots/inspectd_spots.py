import cv2
import numpy as np

from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipeline import Inspection, Pipeline, PipelineSettings


class SpotsSettings(PipelineSettings, frozen=True, kw_only=True):
    darker_by: float = 0.4  # a share of the sheet's brightness

    def load(self) -> Pipeline:
        return Spots(self.darker_by)


class Spots(Pipeline):
    def __init__(self, darker_by: float) -> None:
        self.darker_by = darker_by

    def inspect(self, frame: Frame) -> Inspection:
        grey = np.atleast_3d(frame.pixels).mean(2) / frame.full_scale
        if not 0.1 < (sheet := np.median(grey)) < 0.95:  # What cannot be seen must not pass.
            return Inspection(coverage=0, reason="badly_lit")
        dark = (grey < sheet * (1 - self.darker_by)).astype(np.uint8)
        findings = [
            Finding(label="spot", score=1.0, box=(x, y, width, height), measures={"area_px": area})
            for x, y, width, height, area in cv2.connectedComponentsWithStats(dark)[2][1:].tolist()
        ]
        return Inspection(coverage=1, findings=findings)
