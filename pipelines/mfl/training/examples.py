"""Turns labelled frames into the detector's planes and targets, and draws batches of crops from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import msgspec
import numpy as np

from inspectd.dataset import Sample, Truth, Window
from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.mfl.labels import DEFECT, FITTING, GIRTH_WELD, SPIRAL_WELD, meaning
from inspectd.pipelines.mfl.leakage import Leakage
from inspectd.pipelines.mfl.planes import BLANK, END, WRAP, planes
from inspectd.pipelines.training.detector import Mark, targets

CROP = 80
OFF, UNSURE, ON = 0, 1, 2
BOXED = -1


@dataclass(frozen=True, slots=True)
class Example:
    planes: Pixels
    marks: Sequence[Mark]
    """The defects, and the places that teach nothing, in pixels of `planes`."""
    welds: Pixels
    """For either kind, where `planes` is on one."""
    verdict: int
    """Where only the window as a whole is labelled, 1 for a defect and 0 for none. Otherwise BOXED."""


def places(truths: Sequence[Truth], leak: Leakage) -> list[tuple[str, Corners]]:
    """Each truth in samples and sensors. The two boxes of a defect across 12 o'clock become one."""
    (along, across), sensors = leak.scale, len(leak.signal)
    found: list[tuple[str, Corners]] = []
    for truth in sorted(truths, key=lambda truth: truth.box[1]):
        x, y, width, height = truth.box
        label, left, right = meaning(truth.label), x / along, (x + width) / along
        top, bottom = y / across, (y + height) / across
        if label == DEFECT and top > 0.5 and bottom > sensors - 0.5:
            for other in found:
                if other[0] == DEFECT and other[1][1] < 0.5 and other[1][0] < right and left < other[1][2]:
                    found.remove(other)
                    bottom += other[1][3]
                    break
        found.append((label, (left, top, right, bottom)))
    return found


def prepare(sample: Sample, leak: Leakage) -> Example:
    stacked, sensors = planes(leak.signal, leak.dead), len(leak.signal)
    welds = np.zeros((2, *leak.signal.shape), np.uint8)
    marks: list[Mark] = []
    verdict = BOXED
    if isinstance(sample, Window):
        welds[:], verdict = UNSURE, any(meaning(truth.label) == DEFECT for truth in sample.truths)
    else:
        for label, (left, top, right, bottom) in places(sample.truths, leak):
            if label in (DEFECT, FITTING):
                rows = (WRAP - sensors, WRAP, WRAP + sensors)
                index = 0 if label == DEFECT else None
                marks += [(index, (left + END, top + y, right + END, bottom + y)) for y in rows]
            elif label == GIRTH_WELD:
                _draw_girth(welds[0], left, right)
            elif label == SPIRAL_WELD:
                _draw_spiral(welds[1], (left, top, right, bottom), leak.signal)
    welds[:, leak.dead] = UNSURE
    welds = np.pad(welds, ((0, 0), (WRAP, WRAP), (0, 0)), "wrap")
    return Example(
        stacked, marks, np.pad(welds, ((0, 0), (0, 0), (END, END)), constant_values=UNSURE), verdict
    )


def _draw_girth(mask: Pixels, left: float, right: float) -> None:
    off = abs(np.arange(mask.shape[1]) + 0.5 - (left + right) / 2) / (right - left)
    np.maximum(
        mask, np.select([off <= 0.4, off <= 0.7 + 2 / (right - left)], [ON, UNSURE]).astype("u1"), out=mask
    )


def _draw_spiral(mask: Pixels, corners: Corners, signal: Pixels) -> None:
    """The weld is that diagonal of its box which has the stronger signal."""
    left, top, right, bottom = (round(side) for side in corners)

    def line(ends: tuple[int, int], thickness: int) -> Pixels:
        return cv2.line(np.zeros_like(mask), (left, ends[0]), (right - 1, ends[1]), 1, thickness)

    diagonals = (top, bottom - 1), (bottom - 1, top)
    ends = max(diagonals, key=lambda ends: abs(float((signal * line(ends, 1)).sum())))
    np.maximum(mask, line(ends, 3) + line(ends, 9), out=mask)


class Batches:
    """Each data set is drawn from equally often, and within it each verdict: a set is mostly defects, and a
    run mostly sound. Windows that are labelled as a whole are never cropped.
    """

    def __init__(self, sets: Sequence[Sequence[Example]], size: int, info: ModelInfo) -> None:
        self._size = size
        self._sets = [
            [[e for e in examples if e.verdict == kind] for kind in sorted({e.verdict for e in examples})]
            for examples in sets
        ]
        self._info = msgspec.structs.replace(info, labels=(DEFECT,))
        whole = [e.planes.shape[1:] for examples in sets for e in examples if e.verdict != BOXED]
        self._shape = [
            math.ceil(side / info.multiple) * info.multiple for side in np.max([(CROP, CROP), *whole], 0)
        ]

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        drawn = [
            self._sets[n % len(self._sets)]
            for n in rng.permutation(self._size * len(self._sets))[: self._size].tolist()
        ]
        alike = [kinds[int(rng.integers(len(kinds)))] for kinds in drawn]
        crops = [self._crop(examples[int(rng.integers(len(examples)))], rng) for examples in alike]
        stride = self._info.stride
        return [
            np.stack([crop.planes for crop in crops]),
            np.array([crop.verdict for crop in crops], np.float32),
            np.stack([crop.welds[:, ::stride, ::stride] for crop in crops]),
            *targets([crop.marks for crop in crops], self._shape, self._info),
        ]

    def _crop(self, example: Example, rng: np.random.Generator) -> Example:
        (height, width), (rows, columns) = self._shape, example.planes.shape[1:]
        y, x = (int(rng.integers(max(spare, 0) + 1)) for spare in (rows - height, columns - width))
        if example.marks and columns > 4 * width and rng.random() < 0.5:  # Defects are rare in a long run.
            left, top, right, bottom = example.marks[int(rng.integers(len(example.marks) // 3)) * 3 + 1][1]
            y = int(np.clip((top + bottom) / 2 - height * rng.uniform(0.2, 0.8), 0, max(rows - height, 0)))
            x = int(np.clip((left + right) / 2 - width * rng.uniform(0.2, 0.8), 0, columns - width))
        source = example.planes[:, y : y + height, x : x + width]
        if example.verdict != BOXED:  # The tool may be turned any way in the pipe.
            source = np.roll(source[:, WRAP:-WRAP], rng.integers(rows), 1)
            source = np.pad(source, ((0, 0), (WRAP, WRAP), (0, 0)), "wrap")
            source = np.roll(source, rng.integers(-4, 5), 2)
        rows, columns = source.shape[1:]
        stacked = np.broadcast_to(BLANK, (len(BLANK), height, width)).copy()
        welds = np.full((2, height, width), UNSURE, np.uint8)
        stacked[:, :rows, :columns] = source
        welds[:, :rows, :columns] = example.welds[:, y : y + height, x : x + width]
        boxes = np.array([corners for _, corners in example.marks]).reshape(-1, 2, 2) - (x, y)
        inside = (abs(boxes.mean(1) - (columns / 2, rows / 2)) < (columns / 2 - 2, rows / 2 - 2)).all(1)
        for axis, side in enumerate((width, height)):
            if rng.random() < 0.5:
                stacked, welds = np.flip(stacked, 2 - axis), np.flip(welds, 2 - axis)
                boxes[..., axis] = side - boxes[:, ::-1, axis]
        marks = [
            (index if seen else None, tuple(box.ravel().tolist()))
            for (index, _), box, seen in zip(example.marks, boxes, inside, strict=True)
        ]
        return Example(stacked, marks, welds, example.verdict)
