"""Flash thermography: finds what lies beneath a plate's surface from how the plate cools."""

import dataclasses
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from inspectd.events import Box, Finding
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection, Pipeline
from inspectd.pipelines.inference.detector import Detection, Detector
from inspectd.pipelines.inference.model import ModelPipeline, ModelSettings
from inspectd.pipelines.thermography import blobs, contrast, evidence, measures, published
from inspectd.pipelines.thermography.cooling import MIN_SIDE_PX, Cooling, NotInspectable, find_cooling
from inspectd.pipelines.thermography.coverage import coverage
from inspectd.pipelines.thermography.depth import depth_mm
from inspectd.pipelines.thermography.locate import boxes_of, locate
from inspectd.pipelines.thermography.normalisation import Departures, departures, mended_frames
from inspectd.pipelines.thermography.planes import pyramid
from inspectd.pipelines.thermography.warm_spot import warm_spot

SHIPPED = Path(__file__).with_name("thermography.onnx")
MAX_FINDINGS = 200
"""The strongest are kept, so the limit never changes a verdict."""

Start = Annotated[int, Meta(ge=0)]
Side = Annotated[int, Meta(ge=MIN_SIDE_PX)]


class ThermographySettings(ModelSettings, frozen=True, kw_only=True):
    """Finds subsurface defects in the cooling of a flashed plate."""

    takes_shots: ClassVar[bool] = True

    method: Literal["detector", "mae", "ae", "pct"] = "detector"
    """`mae` is the published multi-view autoencoder, `ae` its baseline, and `pct` principal components."""
    roi: tuple[Start, Start, Side, Side] | None = None
    """The x, y, width and height of the part to inspect. All of it must be heated for a pass."""
    mm_per_px: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """Gives findings their size in millimetres."""
    diffusivity_mm2_s: Annotated[float, Meta(ge=0.01, le=2000)] | None = None
    """Through the thickness, about 0.42 for carbon fibre. Gives findings a depth, if frame times are true."""

    def __post_init__(self) -> None:
        if self.model and self.method != "detector":
            raise ValueError(f"`{self.method}` is fitted to each shot, and takes no model")

    def load(self) -> "Thermography":
        return Detecting(self) if self.method == "detector" else Published(self)


class Thermography(Pipeline):
    """The steps that every method shares."""

    settings: ThermographySettings

    def search(self, cooling: Cooling, shot: Departures) -> tuple[Pixels, list[Detection]]:
        """The enhanced image in deviations of sound material, and the defects, strongest first."""
        raise NotImplementedError

    def inspect(self, frame: Frame) -> Inspection:
        roi = self.settings.roi
        try:
            cooling = find_cooling(frame, roi)
            shot = departures(cooling)
        except NotInspectable as error:
            return Inspection(coverage=0, reason=str(error))
        enhanced, detections = self.search(cooling, shot)

        left, top = roi[:2] if roi else (0, 0)
        boxes = boxes_of(detections[:MAX_FINDINGS], enhanced.shape)
        sound = measures.sound_material(shot.judged, boxes)
        findings: list[Finding] = []
        plotted = []
        for detection, box in zip(detections, boxes, strict=False):
            in_frame = (box[0] + left, box[1] + top, box[2], box[3])
            figures = self._sizes(enhanced, box, sound)
            if pair := measures.curves(cooling, box, shot.judged & ~shot.dead, sound):
                plotted.append((in_frame, pair))
                if cooling.timed and (diffusivity := self.settings.diffusivity_mm2_s):
                    figures["depth_mm"] = depth_mm(cooling, pair, diffusivity)
            findings.append(detection.finding(in_frame, **figures))

        place = (left, top, enhanced.shape[1], enhanced.shape[0])
        images = {"enhanced": lambda: evidence.picture(enhanced, shot.judged, place, frame.pixels.shape[1:])}
        if plotted:
            images["cooling"] = lambda: evidence.cooling_plot(cooling, plotted)
        covered = coverage(shot, (left, top), fills_view=roi is not None)
        return dataclasses.replace(covered, findings=findings, images=images)

    def _sizes(self, enhanced: Pixels, box: Box, sound: Pixels) -> dict[str, int | float | None]:
        area = measures.area_px(enhanced, box, sound)
        sizes = {"area_px": area, "local_snr": measures.local_snr(enhanced, box, sound)}
        if mm := self.settings.mm_per_px:
            lengths = {"width_mm": box[2] * mm, "height_mm": box[3] * mm, "area_mm2": area * mm**2}
            sizes |= {name: round(value, 2) for name, value in lengths.items()}
        return sizes


class Detecting(ModelPipeline, Thermography):
    """The default: a trained detector reads how each pixel departs from sound material's cooling."""

    def __init__(self, settings: ThermographySettings) -> None:
        super().__init__(runner := settings.runner("thermography", SHIPPED))
        self.settings = settings
        self._detector = Detector(runner, settings.threshold)

    def search(self, cooling: Cooling, shot: Departures) -> tuple[Pixels, list[Detection]]:
        levels, contrasts = pyramid(shot)
        detections = locate(self._detector, levels) or warm_spot(
            contrasts, shot.judged, self.settings.threshold or 0.5
        )
        return contrast.enhanced(contrasts, shot.judged, boxes_of(detections, shot.judged.shape)), detections


class Published(Thermography):
    """A published method, then a choice among its images, the paper's blur and a threshold."""

    def __init__(self, settings: ThermographySettings) -> None:
        self.settings, self.model = settings, settings.method

    def search(self, cooling: Cooling, shot: Departures) -> tuple[Pixels, list[Detection]]:
        images = published.METHODS[self.settings.method](mended_frames(cooling, shot), shot.judged)
        _, prominent = blobs.choose(published.unbent(images, self.settings.method), shot.judged)
        return prominent, blobs.detect(prominent, self.settings.threshold or 0.5)
