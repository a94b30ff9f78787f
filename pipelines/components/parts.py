"""Finds the parts on a board, and names them, by either method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.detection import detect
from inspectd.pipelines.components.mfie import Mfie
from inspectd.pipelines.components.naming import PLANES, Namer
from inspectd.pipelines.components.proposals import Proposer
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.detector import Detection, bounding_box
from inspectd.pipelines.inference.model import ModelSettings, trained_for
from inspectd.pipelines.inference.runner import ModelError, Runner

Method = Literal["detector", "mfie"]

SHIPPED: dict[Method, Path] = {
    "detector": Path(__file__).with_name("components.onnx"),
    "mfie": Path(__file__).with_name("components-mfie.onnx"),
}
LARGEST_CROP_PX = 160


class PartSettings(ModelSettings, frozen=True, kw_only=True):
    """How parts are found and named."""

    method: Method = "detector"
    """`detector` finds and names each part. With `mfie`, the published network names what that finds."""
    finder: Path | None = None
    """With `mfie`, whose network `model` then is: a detector's ONNX file, in place of the shipped one."""
    cropped: bool | None = None
    """Whether each frame is one part, to be named. By default, a frame of up to 160 pixels a side is."""
    search: Literal["thorough", "fast"] = "thorough"
    """`fast` searches a large frame at half size and looks at each part once. It misses more small parts."""

    def __post_init__(self) -> None:
        if self.finder and self.method != "mfie":
            raise ValueError("`finder` is for the method `mfie`; name a detector's file as `model`")

    def part_finder(self) -> "PartFinder":
        return PartFinder(self)


def network_of(method: Method, path: Path | None, settings: ModelSettings) -> Runner:
    """The file at `path`, or else the shipped one, if it was trained for that method."""
    runner = trained_for("components", Runner(path or SHIPPED[method], settings.device, settings.threads))
    own = "detector" if runner.info.planes == PLANES else "mfie"
    if own != method:
        raise ModelError(f"model {path}: it is for the method `{own}`, not for `{method}`")
    return runner


def cut_out(rgb: Pixels, boxes: Pixels) -> list[Pixels]:
    """The pixels in each of N×4 corners: always at least one."""
    whole = (bounding_box(box.reshape(2, 2), *rgb.shape[:2]) for box in boxes)
    return [rgb[y : y + height, x : x + width] for x, y, width, height in whole]


class PartFinder:
    """Holds no state, and is safe in threads. `model`, `provider` and `fallback` are as a pipeline's."""

    def __init__(self, settings: PartSettings) -> None:
        is_published = settings.method == "mfie"
        runner = network_of("detector", settings.finder if is_published else settings.model, settings)
        first_stage = Runner(runner.path, settings.device, settings.threads, runner.first_stage())
        self._proposer, self._namer = Proposer(first_stage, settings.search == "fast"), Namer(runner)
        self._cropped, self._mfie = settings.cropped, None
        self.model, self.provider, self.fallback = runner.name, runner.provider, runner.fallback
        self.threshold = settings.threshold or runner.info.thresholds[0]
        if is_published:
            runner = network_of("mfie", settings.model, settings)
            self._mfie, self.model = Mfie(runner), f"{runner.name}+{self.model}"
        self.labels = runner.info.labels
        """Those that it chooses among, for a crop."""

    def find(self, rgb: Pixels, threshold: float | None = None) -> list[Detection]:
        """The parts in H×W×3 bytes, strongest first. None of them fails a frame."""
        height, width = rgb.shape[:2]
        if max(height, width) <= LARGEST_CROP_PX if self._cropped is None else self._cropped:
            return [Detection(*self.name([rgb])[0], (0, 0, width, height), False)]
        parts = detect(Pyramid(rgb), self._proposer, self._namer, threshold or self.threshold)
        if self._mfie:
            # Among five labels a connector could only be misnamed. A user's own labels apply to every part.
            is_foreign = not set(self.labels) <= set(self._namer.info.labels)
            asked = [n for n, part in enumerate(parts) if is_foreign or part.label in self.labels]
            names = self.name_at(rgb, np.array([parts[n].corners for n in asked]))
            for n, (label, _) in zip(asked, names, strict=True):
                parts[n] = parts[n]._replace(label=label)
        return parts

    def name(self, crops: Sequence[Pixels]) -> list[tuple[str, float]]:
        """The label and score of the part that fills each crop."""
        return self._likeliest(self.chances(crops))

    def name_at(self, rgb: Pixels, boxes: Pixels) -> list[tuple[str, float]]:
        """The same for N×4 corners on a board, where the default method also sees their surroundings."""
        return self._likeliest(self.chances_at(rgb, boxes))

    def chances(self, crops: Sequence[Pixels]) -> Pixels:
        """Of each of the `labels`, for each crop."""
        if self._mfie:
            return self._mfie.chances(crops)
        rows = [self.chances_at(crop, np.array([[0, 0, *crop.shape[1::-1]]])) for crop in crops]
        return np.reshape(rows, (-1, len(self.labels)))

    def chances_at(self, rgb: Pixels, boxes: Pixels) -> Pixels:
        if self._mfie:
            return self.chances(cut_out(rgb, boxes))
        return self._namer.chances(Pyramid(rgb), np.reshape(boxes, (-1, 4)))

    def _likeliest(self, chances: Pixels) -> list[tuple[str, float]]:
        return [(self.labels[row.argmax()], round(float(row.max()), 4)) for row in chances]
