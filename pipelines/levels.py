"""Reports each frame's grey levels, to set up a camera or to try a line. It never calls a part good."""

import numpy as np

from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipeline import Inspection, Pipeline, PipelineSettings

SAMPLES_A_SIDE = 128


class LevelsSettings(PipelineSettings, frozen=True, kw_only=True):
    """Reports grey levels and judges nothing, so every verdict is `not_inspectable`."""

    def load(self) -> Pipeline:
        return Levels()


class Levels(Pipeline):
    def inspect(self, frame: Frame) -> Inspection:
        images = frame.pixels if frame.times is not None else frame.pixels[np.newaxis]
        height, width = images.shape[1:3]
        sample = images[:, :: max(height // SAMPLES_A_SIDE, 1), :: max(width // SAMPLES_A_SIDE, 1)]
        finding = Finding(
            label="levels",
            score=1.0,
            box=(0, 0, width, height),
            fails=False,
            measures={
                "min_counts": float(sample.min()),
                "mean_counts": float(sample.mean()),
                "max_counts": float(sample.max()),
                "full_scale_counts": float(frame.full_scale),
                "saturated_percent": 100 * np.count_nonzero(sample >= frame.full_scale) / sample.size,
            },
        )
        return Inspection(coverage=0, reason="levels_only", findings=[finding])
