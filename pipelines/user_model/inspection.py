"""Loads a user's model, tries it once to see that its shapes fit, and runs it on frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.metadata import KEY
from inspectd.pipelines.inference.model import ModelPipeline
from inspectd.pipelines.inference.runner import ModelError, Session
from inspectd.pipelines.user_model import ultralytics
from inspectd.pipelines.user_model.boxes import Boxes
from inspectd.pipelines.user_model.classes import Classes
from inspectd.pipelines.user_model.feeding import Feed, spelled
from inspectd.pipelines.user_model.maps import Anomaly, Segmentation
from inspectd.pipelines.user_model.reading import NOT_PROBABILITIES, Reader
from inspectd.settings import choices

if TYPE_CHECKING:
    from inspectd.pipelines.user_model import OnnxSettings

READERS: Mapping[str, type[Reader]] = {
    "classifier": Classes,
    "segmentation": Segmentation,
    "anomaly": Anomaly,
    "detector": Boxes,
}
TRIAL_SIDE = 256
"""For a model that takes any size."""
NOT_AN_IMAGE = Inspection(coverage=0, reason="not_an_image")
PIXELS_NOT_FINITE = Inspection(coverage=0, reason="pixels_not_finite")


class UserModel(ModelPipeline):
    def __init__(self, settings: OnnxSettings) -> None:
        self._session = session = Session(settings.model, settings.threads)
        self._shapes = {output.name: output.shape for output in session.outputs}
        try:
            trial = self._fit(settings)
        except ModelError as error:
            raise self._misfit(error) from None
        session.warm(settings.device, [trial])
        super().__init__(session)

    def inspect(self, frame: Frame) -> Inspection:
        output = self.output(frame)
        if isinstance(output, Inspection):
            return output
        return self.reader.read(output, frame.pixels, self.threshold)

    def output(self, frame: Frame) -> Pixels | Inspection:
        """What the `reader` reads, unless the frame cannot be judged."""
        pixels = frame.pixels
        if frame.times is not None:
            return NOT_AN_IMAGE
        # A ReLU or a maximum can swallow a NaN, so that the output looks sound.
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            return PIXELS_NOT_FINITE
        try:
            return self._run(self._feed.batch(pixels, frame.full_scale))[self.reader.index]
        except ModelError as error:
            raise self._misfit(error) from None

    def _fit(self, settings: OnnxSettings) -> Pixels:
        """Make the feed and the reader. Returns the input on which they were tried."""
        session = self._session
        if KEY in session.metadata:
            raise ModelError("it was written by `inspectd train`, so run it with the pipeline that it is for")
        if len(session.inputs) != 1:
            raise ModelError("expected one input, the image")
        known = ultralytics.described(session.metadata)
        self.settings = settings = _completed(settings, known)
        kind = READERS[str(settings.task)]
        if (threshold := settings.threshold or kind.threshold) is None:
            raise ModelError("an anomaly map has no scale of its own, so it needs a `threshold`")
        if threshold >= 1 and (kind is not Anomaly or settings.activation != "none"):
            raise ModelError(f"its scores are probabilities, so a `threshold` of {threshold:g} passes all")
        self.threshold = threshold

        letterbox = settings.resize == "letterbox" if settings.resize else kind is Boxes
        self._feed = feed = Feed(session.inputs[0], settings, letterbox, known.get("size"))
        width, height = (side or TRIAL_SIDE for side in feed.size)
        pixels = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
        trial = np.ascontiguousarray(feed.batch(pixels, 255))
        outputs = dict(zip(self._shapes, map(np.asarray, self._run(trial)), strict=True))
        self._shapes = {name: output.shape for name, output in outputs.items()}
        self.reader = kind(settings, feed, outputs)
        output = list(outputs.values())[self.reader.index]
        if self.reader.read(output, pixels, threshold) is NOT_PROBABILITIES:
            fix = "check `labels`" if kind is Boxes or output.dtype.kind != "f" else "set its `activation`"
            span = f"{output.min():.3g} to {output.max():.3g}"
            raise ModelError(f"its output runs from {span}, where scores are from 0 to 1; {fix}")
        return trial

    def _run(self, batch: Pixels) -> list[Pixels]:
        try:
            return self._session.run(batch)
        except Exception as error:  # ONNX Runtime's exceptions share no other base class.
            advice = "" if all(self._feed.size) else "; set the `size` that it was trained for"
            cause = " ".join(str(error).split())
            raise ModelError(f"it fails on an input of {spelled(batch.shape)} ({cause}){advice}") from None

    def _misfit(self, error: ModelError) -> ModelError:
        def told(node: Any, shape: Any) -> str:
            return f"`{node.name}` {spelled(shape)} {node.type.removeprefix('tensor').strip('()')}"

        inputs = ", ".join(told(node, node.shape) for node in self._session.inputs)
        outputs = ", ".join(told(node, self._shapes[node.name]) for node in self._session.outputs)
        return ModelError(f"model {self._session.path}: {error}. It takes {inputs}, and gives {outputs}")


def _completed(settings: OnnxSettings, known: Mapping[str, Any]) -> OnnxSettings:
    """With what the file says of itself in place of the keys that were left out."""
    task, labels = settings.task or known["task"], settings.labels or known.get("labels") or ("defect",)
    if task is None:
        raise ModelError(f"`task` is required; {choices('', READERS)}")
    # With one label too many, a yolov5 table would fit as yolov8, and its objectness be read as a class.
    if len(named := known.get("labels") or labels) != len(labels):
        raise ModelError(f"`labels` has {len(labels)}, but the file names {len(named)}: {', '.join(named)}")
    for label in settings.harmless:
        if label not in labels:
            raise ModelError(f"the harmless `{label}` is not among the `labels`; {choices(label, labels)}")
    if set(labels) <= set(settings.harmless):
        raise ModelError("every label is `harmless`, so no frame could fail")
    return replace(settings, task=task, labels=labels, boxes=settings.boxes or known.get("boxes"))
