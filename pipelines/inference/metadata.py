"""What a model's file says about itself, so that serving cannot drift from training."""

from typing import Literal

from msgspec import Struct

KEY = "inspectd"
"""The entry of the ONNX file's metadata that holds a `ModelInfo` as JSON."""
FIRST_STAGE = "inspectd.first_stage"
"""The entry that holds, in Base64, the ONNX file of a network that runs before this one."""


class ModelInfo(Struct, frozen=True, kw_only=True):
    """The input is N × `channels` × H × W integers, from which the graph computes (x - mean) / deviation."""

    pipeline: str
    labels: tuple[str, ...]
    thresholds: tuple[float, ...]
    """For each label, the score from which it is reported."""
    harmless: tuple[str, ...] = ()
    """The labels that are reported, and fail no frame."""
    planes: str | None = None
    """What the input's channels hold, where a pipeline has networks of several kinds."""
    channels: int = 1
    dtype: Literal["uint8", "uint16"] = "uint8"
    mean: float = 128
    deviation: float = 64
    heights: tuple[int, ...]
    """The input heights that are warmed, rising. A single one is fixed, and a longer image is tiled."""
    widths: tuple[int, ...]
    """The same for the width."""
    stride: int = 1
    """Input pixels to a cell of a detector's maps."""
    multiple: int = 1
    """What the sides of a detector's input must divide by."""
    margin: int = 0
    """How far a detector sees, in pixels, rounded up to `multiple`. Tiles overlap by twice it."""
