"""The two networks: the whole-frame detector, and the paper's tile classifier."""

import msgspec
from torch import nn

from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.training.detector import DenseDetector

STAGES = ((16, 1), (24, 2), (32, 2), (32, 2))


def detector(info: ModelInfo) -> nn.Module:
    """Its last layer answers for 2×2 cells at once: close sites stay apart, at a quarter of the cost."""
    network = DenseDetector(msgspec.structs.replace(info, stride=2 * info.stride), STAGES)
    maps = nn.Conv2d(STAGES[1][0], 4 * (len(info.labels) + 4), 1)
    assert maps.bias is not None
    nn.init.constant_(maps.bias[: 4 * len(info.labels)], -4)  # Nearly every cell is empty.
    network.head = nn.Sequential(network.head[0], maps, nn.PixelShuffle(2))
    return network


def tile_classifier() -> nn.Module:
    """6×6 kernels are the equal pair that takes 35×35 to the paper's 50 maps of 5×5."""
    return nn.Sequential(
        # tanh rises, so pooling before it gives the same values from a quarter of the work.
        *(nn.Conv2d(1, 20, 6), nn.MaxPool2d(2), nn.Tanh()),
        *(nn.Conv2d(20, 50, 6), nn.MaxPool2d(2), nn.Tanh()),
        *(nn.Flatten(), nn.Linear(50 * 5 * 5, 500), nn.Sigmoid(), nn.Linear(500, 2)),
    )
