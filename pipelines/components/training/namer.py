"""What the namer learns from: true boxes, loosened, and the proposer's own mistakes."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import around, centres, overlaps, sides, sizes
from inspectd.pipelines.components.naming import CONTEXT, HEIGHT, SQUARE, WIDTH, placements, window
from inspectd.pipelines.components.proposals import Proposer
from inspectd.pipelines.components.pyramid import GREY
from inspectd.pipelines.components.training.boards import (
    DOUBTFUL,
    NO_PART,
    Board,
    Lottery,
    coarsening,
    mapped,
    turn,
)
from inspectd.pipelines.components.training.light import relit

DECOY_SHARE = 0.3
CUT_OUT_SHARE = 0.15
"""Of true boxes, those shown with nothing around them, as a given crop is."""
SURROUNDINGS = np.logical_or.outer(
    *(abs(np.arange(side) + 0.5 - side / 2) > side / CONTEXT / 2 for side in (HEIGHT, WIDTH))
)


def decoys(board: Board, proposer: Proposer, rng: np.random.Generator) -> Board:
    """The board, with boxes in place of its own that hold no part, or hold one badly."""
    boxes, scores = proposer.propose(board.photo)
    wrong = overlaps(boxes, board.boxes[board.labels != NO_PART]).max(1, initial=0) < 0.5
    boxes = np.repeat(boxes[wrong], 1 + (scores[wrong] * 8).astype(int), 0)
    count, extent = 20 + len(boxes) // 10, np.array([board.photo.width, board.photo.height])
    lengths = np.exp(
        rng.uniform(2, np.log(max(extent.min() / 3, 8)), (count, 1)) + rng.normal(0, 0.3, (count, 2))
    )
    boxes = np.concatenate([boxes, around(rng.random((count, 2)) * extent, lengths)])
    # Labelled by octave, so that the lottery also favours the large mistakes, which are few.
    return board._replace(boxes=boxes, labels=np.log2(sizes(boxes)).astype(np.intp))


class Windows:
    def __init__(self, boards: Sequence[Board], proposer: Proposer, labels: int, batch: int) -> None:
        rng = np.random.default_rng(0)
        self._truths = {board.photo: board for board in boards}
        self._true, self._false = Lottery(boards), Lottery([decoys(board, proposer, rng) for board in boards])
        self._labels, self._batch = labels, batch

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        false = round(DECOY_SHARE * self._batch)
        drawn = self._true.draw(rng, self._batch - false) + self._false.draw(rng, false)
        windows, *targets = map(np.stack, zip(*(self._example(*box, rng) for box in drawn), strict=True))
        return [windows.transpose(0, 3, 1, 2), *targets]

    def _example(self, source: Board, index: int, rng: np.random.Generator) -> list[Pixels]:
        board, linear, origin = self._truths[source.photo], turn(rng), np.zeros(2)
        is_cut_out = source is board and board.labels[index] >= 0 and rng.random() < CUT_OUT_SHARE
        box = mapped(source.boxes[index, None], linear, origin)
        looseness = 0.04 if is_cut_out or source is not board else rng.choice((0.04, 0.1, 0.2))
        shift, stretch = rng.normal(0, looseness, (2, 2))
        box = around(centres(box) + sides(box) * shift * 0.8, sides(box) * np.exp(stretch * 1.3))
        place = placements(box, np.ones((1, 2)))[0]

        planes = window(board.photo, linear @ place, coarsening(box, rng))
        planes[..., :3] = relit(planes[..., :3], rng)
        if is_cut_out:
            planes[SURROUNDINGS, :3] = GREY

        chances, moves = np.zeros(self._labels + 1, np.float32), np.zeros(5, np.float32)
        truths = mapped(board.boxes, linear, origin)
        fits = overlaps(box, truths)[0] * (board.labels != NO_PART)
        chances[-1] = 1
        if fits.max(initial=0) > 0.3:
            best = fits.argmax()
            square = (truths[best].reshape(2, 2) - place[:, 2]) @ np.linalg.inv(place[:, :2]).T
            moves[:] = *(square.ravel() - SQUARE), not is_cut_out
            # A box that is a little off still counts, since it is about to be moved.
            chances[-1] = np.clip((0.5 - fits[best]) / 0.2, 0, 1)
            if board.labels[best] == DOUBTFUL:
                chances[-1] = 0
            else:
                chances[board.labels[best]] = 1 - chances[-1]
        return [planes, chances, moves]


def naming_loss(answers: Tensor, chances: Tensor, moves: Tensor) -> Tensor:
    """The fifth of `moves` is their weight. Smoothing allows for the labels that people get wrong."""
    smoothed = 0.97 * chances + 0.03 * chances.mean(1, keepdim=True)
    naming = -(smoothed * answers[:, :-4].log_softmax(1)).sum(1)
    errors = functional.smooth_l1_loss(answers[:, -4:], moves[:, :4], reduction="none", beta=0.03)
    return (naming + 2 * moves[:, 4] * errors.sum(1)).mean()
