"""The second look: each proposed box is cut out at one size, and a network names it and trims it."""

import math

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import centres, sides
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.classifier import in_batches, softmax
from inspectd.pipelines.inference.runner import Runner

PLANES = "window"
HEIGHT, WIDTH = 48, 64
CONTEXT = 1.6
"""A window's sides, in those of its box."""
SQUARE = np.array([-0.5, -0.5, 0.5, 0.5])
BATCH = 32


class Namer:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.info = runner.info
        in_batches(runner, np.zeros((1, 4, HEIGHT, WIDTH), np.uint8), BATCH)

    def chances(self, photo: Pyramid, boxes: Pixels) -> Pixels:
        """Of each label, for boxes that are taken as they are: the mean of a look from either end."""
        mean: Pixels = np.mean([self.look(photo, boxes, (sign, sign))[0] for sign in (1, -1)], 0)
        return mean[:, :-1]

    def look(self, photo: Pyramid, boxes: Pixels, flip: tuple[int, int] = (1, 1)) -> tuple[Pixels, Pixels]:
        """For each box: the chances of each label and then of no part, and a box that fits better."""
        if not len(boxes):
            return np.empty((0, len(self.info.labels) + 1)), boxes
        places = placements(boxes, np.array([flip]))
        windows = np.stack([window(photo, place) for place in places])
        answers = in_batches(self._runner, windows.transpose(0, 3, 1, 2), BATCH)
        square = (SQUARE + answers[:, -4:].clip(-0.4, 0.4)).reshape(-1, 2, 2)
        points = square @ places[:, :, :2].transpose(0, 2, 1) + places[:, None, :, 2]
        return softmax(answers[:, :-4]), np.hstack([points.min(1), points.max(1)])


def placements(boxes: Pixels, flips: Pixels) -> Pixels:
    """N×2×3 maps to the photo, from the square of side 1 about 0, 0, whose x runs along the longer side.

    `flips` is N×2 of 1 or -1: the sense of that square's axes.
    """
    lengths = sides(boxes)
    axes = np.where((lengths[:, 0] >= lengths[:, 1])[:, None, None], np.eye(2), np.eye(2)[::-1])
    return np.dstack([lengths[:, :, None] * axes * flips[:, None], centres(boxes)])


def window(photo: Pyramid, placement: Pixels, coarser: int = 0) -> Pixels:
    """H×W×4: the box and its surroundings, and a plane that tells how slender the box was."""
    to_square = [[CONTEXT / WIDTH, 0, -CONTEXT / 2], [0, CONTEXT / HEIGHT, -CONTEXT / 2], [0, 0, 1]]
    (a, b, _), (c, d, _) = placement.tolist()
    planes = np.empty((HEIGHT, WIDTH, 4), np.uint8)
    planes[..., :3] = photo.view(placement @ to_square, HEIGHT, WIDTH, coarser)
    planes[..., 3] = min(round(32 * abs(math.log2(math.hypot(a, c) / math.hypot(b, d)))), 96)
    return planes
