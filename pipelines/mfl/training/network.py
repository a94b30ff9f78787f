"""The detector: boxes for metal loss, and for welds, which no box describes, a map of where they run."""

import torch
from torch import Tensor
from torch.nn import functional

from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.mfl.labels import DEFECT, WELDS
from inspectd.pipelines.mfl.planes import CHANNELS, WRAP
from inspectd.pipelines.mfl.training.examples import BOXED, ON, UNSURE
from inspectd.pipelines.training.detector import detection_loss

STAGES = ((16, 2), (32, 2), (32, 2), (32, 2))
INFO = ModelInfo(
    pipeline="mfl",
    labels=(DEFECT, *WELDS),
    thresholds=(0.5, 0.65, 0.6),
    harmless=WELDS,
    channels=CHANNELS,
    deviation=32,
    heights=(80, 288, 672),
    widths=(80, 640, 2576, 8736),
    stride=2,
    multiple=2 ** len(STAGES),
    margin=32,
)
WELD_WEIGHT = 6
SHARPNESS = 8
"""Of the soft maximum over a window. A softer one lies above the best cell, which alone is reported."""


def loss(maps: Tensor, verdicts: Tensor, welds: Tensor, empty: Tensor, *boxes: Tensor) -> Tensor:
    """A window that is labelled as a whole is as defective as its most defective cell."""
    boxed = verdicts == BOXED
    total = detection_loss(maps[:, [0, 3, 4, 5, 6]], empty * boxed[:, None, None, None], *boxes)
    errors = functional.binary_cross_entropy_with_logits(
        maps[:, 1:3], (welds == ON).float(), reduction="none"
    )
    total = total + WELD_WEIGHT * (errors * (welds != UNSURE)).sum(1).mean()
    if not boxed.all():
        rim = WRAP // INFO.stride
        highest = torch.logsumexp(SHARPNESS * maps[~boxed, 0, rim:-rim].flatten(1), 1) / SHARPNESS
        total = total + 2 * functional.binary_cross_entropy_with_logits(
            highest, verdicts[~boxed] * 0.96 + 0.02
        )
    return total
