"""A classifier's output: a score for each label. Plain floats are quicker than NumPy for so few."""

import math
from collections.abc import Sequence

from inspectd.events import Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.user_model import reading
from inspectd.pipelines.user_model.reading import HIGHEST, LOWEST, Reader


class Classes(Reader):
    def takes(self, output: Pixels, outputs: Sequence[Pixels]) -> bool:
        if output.dtype.kind != "f" or output.size != len(self.labels):
            return False
        self._harmless = [n for n in range(len(self.labels)) if n not in self.failing]
        self._combine = sum if self.are_exclusive(output.sum()) else max
        return True

    def expected(self) -> str:
        return f"1×{len(self.labels)} floats"

    def read(self, output: Pixels, pixels: Pixels, threshold: float) -> Inspection:
        scores = output.ravel().tolist()
        if not math.isfinite(sum(scores)):
            return reading.NOT_FINITE
        if self.settings.activation == "softmax":
            top = max(scores)
            total = sum(odds := [math.exp(score - top) for score in scores])
            scores = [odd / total for odd in odds]
        elif self.settings.activation == "sigmoid":
            scores = [(1 + math.tanh(score / 2)) / 2 for score in scores]
        elif min(scores) < LOWEST or max(scores) > HIGHEST:
            return reading.NOT_PROBABILITIES

        score = self._combine([scores[n] for n in self.failing])
        fails = score >= threshold
        if not fails and len(self._harmless) < 2:  # The verdict says which label it is.
            return reading.NOTHING
        best = max(self.failing if fails else self._harmless, key=scores.__getitem__)
        finding = Finding(
            label=self.labels[best],
            score=round(min(score if fails else scores[best], 1.0), 4),
            box=(0, 0, pixels.shape[1], pixels.shape[0]),
            fails=fails,
        )
        return Inspection(coverage=1, findings=[finding])
