"""What the proposer learns from: views in which some part has the size that it looks for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import areas, centres, sides, sizes
from inspectd.pipelines.components.training.boards import DOUBTFUL, NO_PART, Board, Lottery, mapped, turn
from inspectd.pipelines.components.training.light import relit

SIDE, STRIDE = 128, 4
CELLS = np.arange(SIDE // STRIDE, dtype=np.float32) + 0.5
TAUGHT_PX = (4.5, 44)
"""The sizes of part to propose. Larger ones are left to a coarser level of the pyramid."""


class Views:
    def __init__(self, boards: Sequence[Board], batch: int) -> None:
        self._lottery, self._batch = Lottery(boards), batch

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        views = [_view(board, index, rng) for board, index in self._lottery.draw(rng, self._batch)]
        pixels, *maps = map(np.stack, zip(*views, strict=True))
        return [pixels.transpose(0, 3, 1, 2), *maps]


def _view(board: Board, index: int, rng: np.random.Generator) -> list[Pixels]:
    box = board.boxes[index]
    step = max(sizes(box) / np.exp(rng.uniform(np.log(7), np.log(32))), rng.uniform(0.5, 1))
    linear = turn(rng) * step * np.exp(rng.normal(0, 0.05, 2))
    origin = centres(box) - linear @ rng.uniform(0.1 * SIDE, 0.9 * SIDE, 2)
    if rng.random() < 0.15:
        origin = rng.random(2) * (board.photo.width, board.photo.height) - linear @ (SIDE / 2, SIDE / 2)
    pixels = relit(board.photo.view(np.column_stack([linear, origin]), SIDE, SIDE), rng)
    return [pixels, *targets(mapped(board.boxes, linear, origin), board.labels)]


def targets(boxes: Pixels, labels: Pixels) -> list[Pixels]:
    """For each cell: its score, whether that counts, its part's box in cells, and that box's weight."""
    heat, pull, worths = np.zeros((3, len(CELLS), len(CELLS)), np.float32)
    counts, owner = np.ones_like(heat), np.zeros((4, *heat.shape), np.float32)
    seen, size = boxes.clip(0, SIDE), sizes(boxes)
    shown = areas(seen) / areas(boxes)
    for n in np.flatnonzero((shown > 0.2) & (labels != NO_PART) & (size < 1.5 * TAUGHT_PX[1])):
        (x, y), (width, height) = centres(seen[n]) / STRIDE, sides(seen[n]) / STRIDE
        across, down = (CELLS - x) / max(width / 6, 0.4), (CELLS[:, None] - y) / max(height / 6, 0.4)
        bell = np.exp(-(across**2 + down**2) / 2)
        bell /= bell.max()
        if labels[n] == DOUBTFUL or shown[n] < 0.75 or not TAUGHT_PX[0] <= size[n] <= TAUGHT_PX[1]:
            counts[bell > 0.05] = 0
        else:
            own = bell > np.maximum(heat, 0.1)
            # Specks are many and hard to tell. They need only show that a finer level is worth searching.
            worth = min(size[n] / 9, 1) ** 2
            heat[own], pull[own], worths[own] = bell[own], worth * bell[own] / bell.sum(), worth
            owner[:, own] = seen[n, :, None] / STRIDE
    return [heat, np.where(heat > 0, worths, counts), owner, pull]


def proposal_loss(maps: Tensor, heat: Tensor, counts: Tensor, owner: Tensor, pull: Tensor) -> Tensor:
    """Quality focal loss on the scores (Li et al., 2020), and generalised IoU on the boxes."""
    logits = maps[:, 0]
    errors = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    scoring = (counts * errors * (logits.sigmoid() - heat) ** 2).sum()

    image, y, x = pull.nonzero(as_tuple=True)
    reach, truth = maps[image, 1:, y, x].clamp(max=6).exp(), owner[image, :, y, x]
    cell = torch.stack([x, y], 1) + 0.5
    low, high = cell - reach[:, :2], cell + reach[:, 2:]
    common = (high.minimum(truth[:, 2:]) - low.maximum(truth[:, :2])).clamp(min=0).prod(1)
    union = (high - low).prod(1) + (truth[:, 2:] - truth[:, :2]).prod(1) - common
    hull = (high.maximum(truth[:, 2:]) - low.minimum(truth[:, :2])).prod(1)
    placing = (pull[image, y, x] * (2 - common / union - union / hull)).sum()
    return (2 * scoring + 2 * placing) / pull.sum().clamp(min=4 * len(maps))
