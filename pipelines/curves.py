"""Precision and recall at every threshold, and the threshold that a wanted recall needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspectd.frame import Pixels

Z_95 = 1.645
"""One-sided."""


@dataclass(frozen=True, slots=True, eq=False)
class Curve:
    """One point for each of the `thresholds`, which fall."""

    thresholds: Pixels
    recall: Pixels
    precision: Pixels

    @classmethod
    def of(
        cls, found: Sequence[float], false: Sequence[float], true: Sequence[float] | None = None
    ) -> "Curve":
        """From the best score on each true object (-inf if there is none), and those of false findings.

        `true` gives the scores of true findings, where one finding can cover several objects.
        """
        scores = np.unique(np.concatenate([found, false]))
        thresholds = scores[np.isfinite(scores)][::-1]

        def reaching(values: Sequence[float]) -> Pixels:
            counts: Pixels = len(values) - np.searchsorted(np.sort(values), thresholds)
            return counts

        right = reaching(found if true is None else true)
        precision = right / np.maximum(right + reaching(false), 1)
        return cls(thresholds, reaching(found) / max(len(found), 1), precision)

    @property
    def average_precision(self) -> float:
        """The area under the curve, with each precision raised to the best at any higher recall."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return round(float(np.diff(np.maximum.accumulate(self.recall), prepend=0) @ envelope), 4)

    def threshold_for(self, recall: float) -> float | None:
        """Of the thresholds that reach this recall, the highest. None if none does."""
        reached = self.thresholds[self.recall >= recall]
        if not len(reached):
            return None
        # Scores are reported to four places or figures, and one that was rounded up must still reach it.
        return float(f"{reached[0] - min(1e-4, reached[0] / 100):.7g}")


def at_least(hits: int, trials: int) -> float | None:
    """The share that `hits` of `trials` shows with 95% confidence, by Wilson's interval."""
    if not trials:
        return None
    spread = Z_95 * math.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4)
    return round(max((hits + Z_95**2 / 2 - spread) / (trials + Z_95**2), 0), 4)
