"""A YOLO-style detector's output: a table with a row, or a column, for each candidate box."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.events import Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.runner import ModelError
from inspectd.pipelines.user_model import reading
from inspectd.pipelines.user_model.reading import HIGHEST, LOWEST, MAX_FINDINGS, Reader

MAX_CANDIDATES = 3000
"""The strongest are kept, which bounds the time that a frame of clutter takes."""
SHARES = 2
"""Boxes that all end within this many units of the corner are in shares of the input, not in pixels."""


class Boxes(Reader):
    """A yolov5 row is the centre, size, objectness and class scores, and yolov8 has no objectness.

    An end-to-end row is the corners, score and class, and overlapping boxes have been dropped already.
    """

    threshold = 0.25

    def takes(self, output: Pixels, outputs: Sequence[Pixels]) -> bool:
        if output.dtype.kind != "f" or output.ndim not in (2, 3) or output.shape[:-2] not in ((), (1,)):
            return False
        # A model that also draws masks ends each row in a weight for each prototype of its second output.
        masks = outputs[1].shape[1] if len(outputs) == 2 and outputs[1].ndim == 4 else 0
        rows, columns = (side - masks for side in output.shape[-2:])
        classes = len(self.labels)
        fits = {
            ("yolov5", False): columns == 5 + classes,
            ("end-to-end", False): columns == 6,
            ("yolov8", False): columns == 4 + classes,
            ("yolov8", True): rows == 4 + classes and (columns > rows or columns not in (6, 5 + classes)),
        }
        fitting = {name: turned for (name, turned), fit in fits.items() if fit}
        fitting = {name: turned for name, turned in fitting.items() if self.settings.boxes in (None, name)}
        if not fitting:
            return False
        if len(fitting) > 1:
            names = " or ".join(f'"{name}"' for name in fitting)
            raise ModelError(f"its output fits more than one layout; set boxes = {names}")
        if self.settings.activation != "none":
            raise ModelError("a detector's scores are probabilities already, so it takes no `activation`")
        self._layout, self._turned = fitting.popitem()
        return True

    def expected(self) -> str:
        classes = len(self.labels)
        shapes = {"yolov5": f"1×N×{5 + classes}", "yolov8": f"1×{4 + classes}×N", "end-to-end": "1×N×6"}
        return " or ".join(
            f"{shape} ({name})" for name, shape in shapes.items() if self.settings.boxes in (None, name)
        )

    def read(self, output: Pixels, pixels: Pixels, threshold: float) -> Inspection:
        if not np.isfinite(output).all():
            return reading.NOT_FINITE
        table = output.reshape(output.shape[-2:]).astype(np.float32, copy=False)
        table = table.T if self._turned else table
        if not len(table):
            return reading.NOTHING
        if (scored := self._scored(table, threshold)) is None:
            return reading.NOT_PROBABILITIES
        rows, scores, kinds = scored
        if not len(rows):
            return reading.NOTHING

        fails = np.isin(kinds, self.failing)
        order = np.lexsort((-scores, ~fails))[:MAX_CANDIDATES]
        corners, scores, kinds, fails = table[rows[order], :4], scores[order], kinds[order], fails[order]
        if self._layout != "end-to-end":
            corners = np.hstack([corners[:, :2] - corners[:, 2:] / 2, corners[:, :2] + corners[:, 2:] / 2])
        placement = self.feed.place(pixels)
        if corners.max() <= SHARES:
            corners = corners * (placement.canvas * 2)
        kept: Sequence[int] = range(len(corners))
        if self._layout != "end-to-end":
            sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
            kept = sorted(
                cv2.dnn.NMSBoxesBatched(sized, scores.tolist(), kinds.tolist(), 0, self.settings.overlap)
            )
        findings = [
            Finding(
                label=self.labels[kinds[n]],
                score=round(float(scores[n]), 4),
                box=placement.box(corners[n]),
                fails=bool(fails[n]),
            )
            for n in kept[:MAX_FINDINGS]
        ]
        return Inspection(coverage=1, findings=findings)

    def _scored(self, table: Pixels, threshold: float) -> tuple[Pixels, Pixels, Pixels] | None:
        """The rows that reach the threshold, with their scores and classes. None if any is out of range."""
        end = {"yolov5": 5 + len(self.labels), "yolov8": 4 + len(self.labels), "end-to-end": 5}[self._layout]
        chances = table[:, 4:end]
        if chances.min() < LOWEST or chances.max() > HIGHEST:
            return None
        if self._layout == "yolov5":
            (rows,) = np.nonzero(chances[:, 0] >= threshold)
            chances = chances[rows, 1:] * chances[rows, :1]
        else:
            rows = np.arange(len(table))
        high = chances.max(1) >= threshold
        rows, chances = rows[high], chances[high]
        if self._layout != "end-to-end":
            # A defect that reaches the threshold is not hidden by a harmless label that scores higher.
            is_defect = (chances >= threshold) & np.isin(range(len(self.labels)), self.failing)
            kinds = (chances + is_defect).argmax(1)
            return rows, chances[np.arange(len(rows)), kinds], kinds
        kinds = table[rows, 5]
        if not np.isin(kinds, range(len(self.labels))).all():
            raise ModelError(f"it gave the class {kinds.max():g}, but `labels` names only {len(self.labels)}")
        return rows, chances[:, 0], kinds.astype(int)
