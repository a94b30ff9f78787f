"""The small fully convolutional detector, its targets and its loss. `inference.detector` reads its maps."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.inference.metadata import ModelInfo

Mark = tuple[int | None, Corners]
"""A label's index and its place. With no index, the place teaches nothing either way."""


def convolution(before: int, after: int, stride: int = 1, size: int = 3) -> nn.Module:
    layer = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class DenseDetector(nn.Module):
    """Stages that each halve the image, and a way back up to `info.stride` that brings their context.

    A stage is its channels and its number of convolutions. ONNX Runtime works in blocks of 8 channels, or
    16 with AVX-512. `info.multiple` must be 2 to the power of the number of stages.
    """

    def __init__(self, info: ModelInfo, stages: Sequence[tuple[int, int]]) -> None:
        super().__init__()
        self.mean, self.gain = info.mean, 1 / info.deviation
        widths = [info.channels, *(width for width, _ in stages)]
        self.down = nn.ModuleList(
            nn.Sequential(
                convolution(before, width, 2), *(convolution(width, width) for _ in range(1, depth))
            )
            for before, (width, depth) in zip(widths, stages, strict=False)
        )
        level = int(math.log2(info.stride))
        self.up = nn.ModuleList(
            convolution(widths[n], widths[n - 1], size=1) for n in range(len(stages), level, -1)
        )
        maps = nn.Conv2d(widths[level], len(info.labels) + 4, 1)
        assert maps.bias is not None
        nn.init.constant_(maps.bias[:-4], -4)  # Nearly every cell is empty.
        self.head = nn.Sequential(convolution(widths[level], widths[level]), maps)

    def forward(self, pixels: Tensor) -> Tensor:
        x = (pixels.float() - self.mean) * self.gain
        seen = []
        for stage in self.down:
            seen.append(x := stage(x))
        for stage, finer in zip(self.up, seen[-2::-1], strict=False):
            x = finer + functional.interpolate(stage(x), scale_factor=2.0)
        maps: Tensor = self.head(x)
        return maps


def targets(marks: Sequence[Sequence[Mark]], size: Sequence[int], info: ModelInfo) -> list[Pixels]:
    """What `detection_loss` takes, for a batch of images of one height and width."""
    ys, xs = (np.arange(side // info.stride, dtype=np.float32) + 0.5 for side in size)
    empty = np.ones((len(marks), len(info.labels), len(ys), len(xs)), np.float32)
    owners, bells, boxes = [], [], []
    for image, image_marks in enumerate(marks):
        for label, corners in image_marks:
            left, top, right, bottom = box = [side / info.stride for side in corners]
            across = (xs - (left + right) / 2) / max((right - left) / 2, 0.8)
            along = (ys[:, None] - (top + bottom) / 2) / max((bottom - top) / 2, 0.8)
            empty[image, label if label is not None else slice(None)] *= (abs(across) > 1) | (abs(along) > 1)
            if label is not None:
                owners.append((image, label))
                bells.append(-2.5 * (across**2 + along**2))
                boxes.append(box)
    return [
        empty,
        np.array(owners, np.int64).reshape(-1, 2),
        np.array(bells, np.float32).reshape(-1, len(ys), len(xs)),
        np.array(boxes, np.float32).reshape(-1, 4),
    ]


def detection_loss(maps: Tensor, empty: Tensor, owners: Tensor, bells: Tensor, boxes: Tensor) -> Tensor:
    """Each object needs one confident cell near its centre, and every cell outside an object must be quiet.

    People draw loose boxes, so the network chooses the cell. The focal term spends the effort on the
    few empty cells that look most like objects.
    """
    logits = maps[:, :-4]
    false_alarms = (empty * logits.sigmoid() ** 2 * functional.softplus(logits)).sum()

    own = logits[owners[:, 0], owners[:, 1]]
    choice = (own.detach().clamp(-3, 3) / 2 + bells * 2).flatten(1).softmax(1).view_as(own)
    chosen = (choice * own).sum((1, 2))
    misses = ((1 - chosen.sigmoid()) * functional.softplus(-chosen)).sum()

    ys, xs = (torch.arange(side, device=maps.device) + 0.5 for side in maps.shape[2:])
    centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy") * 2)
    reach = (boxes[:, :, None, None] - centres) * maps.new_tensor([-1, -1, 1, 1])[:, None, None]
    errors = (maps[owners[:, 0], -4:] - reach.clamp(min=0.1).log()).abs().mean(1)
    near = (choice + bells.flatten(1).softmax(1).view_as(own)) / 2
    return (false_alarms + misses + (near * errors).sum()) / max(len(owners), len(maps) / 2)
