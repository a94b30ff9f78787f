"""What the readers of each kind of output share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.runner import ModelError
from inspectd.pipelines.user_model.feeding import Feed

if TYPE_CHECKING:
    from inspectd.pipelines.user_model import OnnxSettings

MAX_FINDINGS = 300
"""The strongest defects are kept, so the limit never changes a verdict."""
LOWEST, HIGHEST = -0.01, 1.01
"""Probabilities, with room for the rounding of 16-bit floats."""

NOTHING = Inspection(coverage=1)
NOT_FINITE = Inspection(coverage=0, reason="output_not_finite")
NOT_PROBABILITIES = Inspection(coverage=0, reason="output_not_probabilities")


class Reader(ABC):
    """Turns one output into findings. It is made from the outputs of a trial run, by their names."""

    threshold: ClassVar[float | None] = 0.5
    """The default."""

    def __init__(self, settings: OnnxSettings, feed: Feed, outputs: dict[str, Pixels]) -> None:
        self.settings, self.feed, self.labels = settings, feed, settings.labels
        self.failing = [n for n, label in enumerate(self.labels) if label not in settings.harmless]
        if settings.output and settings.output not in outputs:
            raise ModelError(f"it has no output `{settings.output}`")
        for index, (name, output) in enumerate(outputs.items()):
            if settings.output in (None, name) and self.takes(output, list(outputs.values())):
                self.index = index
                return
        raise ModelError(f"expected an output of {self.expected()}, for the labels {', '.join(self.labels)}")

    @abstractmethod
    def takes(self, output: Pixels, outputs: Sequence[Pixels]) -> bool:
        """Whether this one of the `outputs` has a shape that fits. If so, later ones are read as it is."""

    @abstractmethod
    def expected(self) -> str:
        """The shapes that fit, in words."""

    @abstractmethod
    def read(self, output: Pixels, pixels: Pixels, threshold: float) -> Inspection:
        """What the output says of the frame with these pixels."""

    def are_exclusive(self, totals: Pixels) -> bool:
        """Whether the labels share one probability, given the trial's `totals` over them.

        If so, the chance of a defect is the sum over the labels that fail, and otherwise the highest.
        """
        activation = self.settings.activation
        if len(self.labels) == 1:
            if activation == "softmax":
                raise ModelError('the softmax of a single score is always 1; set activation = "sigmoid"')
            return False
        exclusive = activation == "softmax" or (activation == "none" and np.allclose(totals, 1, atol=0.01))
        if exclusive and not self.settings.harmless:
            raise ModelError(f"every frame would fail; say which of {', '.join(self.labels)} are `harmless`")
        return exclusive
