"""The `onnx` pipeline: a user's classifier, segmentation, anomaly map or detector, by configuration alone."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from inspectd.pipelines.inference.model import ModelSettings
from inspectd.pipelines.user_model.inspection import UserModel

Side = Annotated[int, Meta(ge=1, le=16384)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Level = Annotated[float, Meta(ge=-1e30, le=1e30)]


class OnnxSettings(ModelSettings, frozen=True, kw_only=True):
    """A model of your own, which judges the whole of each frame."""

    model: Path
    """The ONNX file. Weights in files of their own lie beside it."""
    threshold: Positive | None = None
    """The score from which a defect is reported: 0.25 for a detector, or else 0.5. `anomaly` needs one."""
    task: Literal["classifier", "segmentation", "anomaly", "detector"] | None = None
    """What the model gives. It is required, unless an Ultralytics export says it."""
    labels: tuple[str, ...] = ()
    """The classes, in the model's order. By default those that an Ultralytics export names, or `defect`."""
    harmless: tuple[str, ...] = ()
    """The labels that fail no frame, such as `good` or `background`."""
    activation: Literal["none", "softmax", "sigmoid"] = "none"
    """What turns the logits of a classifier or map into probabilities."""
    output: str | None = None
    """The output to read. By default, the first whose shape fits the task."""
    boxes: Literal["yolov5", "yolov8", "end-to-end"] | None = None
    """A detector's layout, where its shape leaves a doubt."""
    overlap: Annotated[float, Meta(gt=0, le=1)] = 0.45
    """The intersection over union above which the weaker of two boxes of one label is dropped."""
    min_area_px: Annotated[int, Meta(ge=0)] = 0
    """A smaller region of a map, in pixels of the frame, is not reported."""
    size: tuple[Side, Side] | None = None
    """The width and height to give a model that takes any. By default, the frame's own."""
    resize: Literal["stretch", "letterbox"] | None = None
    """How a frame is brought to that size. By default a detector's is letterboxed, and others stretched."""
    layout: Literal["nchw", "nhwc"] | None = None
    """Where the input has its channels, if its shape leaves a doubt."""
    colour: Literal["rgb", "bgr"] = "rgb"
    """The order of three channels. A grey frame is repeated in each."""
    white: Positive | Literal["counts"] | None = None
    """What the frame's full scale becomes: 1 for floats, 255 for 8 bits. Wider integers get raw `counts`."""
    mean: Level | tuple[Level, ...] = 0
    """What is then subtracted, from all channels or from each."""
    std: Positive | tuple[Positive, ...] = 1
    """What the difference is divided by."""

    def load(self) -> UserModel:
        return UserModel(self)
