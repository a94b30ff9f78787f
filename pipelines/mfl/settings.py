"""What a record of flux leakage does not say about the tool that made it."""

from typing import Annotated, Literal

from msgspec import Meta

from inspectd.pipelines.inference.model import ModelSettings


class ToolSettings(ModelSettings, frozen=True, kw_only=True):
    mm_per_sample: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """The travel from one column to the next, for a driver that gives no distances itself."""
    diameter_mm: Annotated[float, Meta(ge=10, le=5000)] | None = None
    """The pipe's diameter, by which a defect's width becomes millimetres."""
    first_sensor_clock_h: Annotated[float, Meta(ge=0, le=12)] = 12.0
    """The clock position of the first row."""
    clockwise: bool = True
    """Whether the rows go round clockwise, looking downstream."""
    metal_loss_reads: Literal["either", "low", "high"] = "either"
    """How the tool's axial sensors read over metal loss. If it is known, spots of the other sign pass."""
