"""Laser damage on optics: find the aperture, detect sites, measure them, and follow their growth."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from inspectd.pipeline import Pipeline
from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.optics.inspection import Optics

Method = Literal["detector", "tile-cnn"]


class OpticsSettings(ModelSettings, frozen=True, kw_only=True):
    """Damage sites on one laser optic, imaged in place."""

    min_coverage: Annotated[float, Meta(gt=0, le=1)] = 0.98
    """The share of the aperture that must be judged for a frame to pass."""
    method: Method = "detector"
    """`detector` sees the whole frame at once, and `tile-cnn` is the published method."""
    polarity: Literal["bright", "dark", "both"] = "both"
    """The sites to report: `bright` in a dark-field image, and `dark` in a near-field image of the beam."""
    pixel_size_mm: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """The side of a pixel on the optic. With it, sites are also measured in millimetres."""
    max_diameter: Annotated[float, Meta(gt=0, le=100_000)] | None = None
    """Only a larger site fails the frame: in millimetres with `pixel_size_mm`, and otherwise in pixels."""
    min_diameter_px: Annotated[float, Meta(ge=0, le=1000)] = 3
    """Smaller specks, such as dust on the sensor, are not reported."""
    min_level: Annotated[float, Meta(ge=0, le=1)] = 0.07
    """An even frame below this share of the full scale has no beam. Set it just above the dark level."""

    @property
    def max_diameter_px(self) -> float | None:
        return self.max_diameter and self.max_diameter / (self.pixel_size_mm or 1)

    def load(self) -> Pipeline:
        shipped = Path(__file__).with_name(f"optics-{self.method}.onnx")
        return Optics(self, self.runner(f"optics-{self.method}", shipped))
