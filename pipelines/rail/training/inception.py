"""Orbitcnn's network: Inception-v3 with two outputs. Channel counts are v3's, times `width`."""

import torch
from torch import Tensor, nn

from inspectd.pipelines.inference.metadata import ModelInfo

DROPOUT = 0.7
FEWEST_CHANNELS = 8

Kernel = int | tuple[int, int]
ROW_3, COLUMN_3, ROW_7, COLUMN_7 = (1, 3), (3, 1), (1, 7), (7, 1)


class Block(nn.Sequential):
    """Layers that know how many channels they give."""

    def __init__(self, channels: int, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.channels = channels


class Branches(nn.ModuleList):
    """Gives one input to each, and joins their outputs."""

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], 1)


def side_by_side(*branches: Block) -> Block:
    return Block(sum(branch.channels for branch in branches), Branches(branches))


class Modules:
    """Builds each kind of module for an input of `given` channels."""

    def __init__(self, width: float) -> None:
        self._width = width

    def chain(self, given: int, *steps: tuple[int, Kernel], stride: int = 1) -> Block:
        """Convolutions of (channels, kernel), the last with `stride`. They pad, so a small input fits."""
        layers: list[nn.Module] = []
        for number, (full, kernel) in enumerate(steps, 1):
            channels = max(round(full * self._width), FEWEST_CHANNELS)
            rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
            step, padding = stride if number == len(steps) else 1, (rows // 2, columns // 2)
            convolution = nn.Conv2d(given, channels, kernel, step, padding, bias=False)
            # Starting near the identity lets some forty layers without shortcuts learn in a few minutes.
            if rows * columns > 1:
                convolution.weight.data += nn.init.dirac_(torch.empty_like(convolution.weight))
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            given = channels
        return Block(given, *layers)

    def pooled(self, given: int, channels: int) -> Block:
        projection = self.chain(given, (channels, 1))
        return Block(projection.channels, nn.MaxPool2d(3, 1, 1), projection)

    def stem(self, given: int) -> Block:
        first = self.chain(given, (32, 3), stride=2)
        second = self.chain(first.channels, (32, 3), (64, 3))
        third = self.chain(second.channels, (80, 1), (192, 3))
        return Block(third.channels, first, second, nn.MaxPool2d(3, 2, 1), third, nn.MaxPool2d(3, 2, 1))

    def a(self, given: int) -> Block:
        """Two 3×3 kernels in place of a 5×5."""
        return side_by_side(
            self.chain(given, (64, 1)),
            self.chain(given, (48, 1), (64, 3)),
            self.chain(given, (64, 1), (96, 3), (96, 3)),
            self.pooled(given, 64),
        )

    def b(self, given: int) -> Block:
        """1×n and n×1 kernels in place of an n×n."""
        return side_by_side(
            self.chain(given, (192, 1)),
            self.chain(given, (160, 1), (160, ROW_7), (192, COLUMN_7)),
            self.chain(given, (160, 1), (160, ROW_7), (160, COLUMN_7), (160, ROW_7), (192, COLUMN_7)),
            self.pooled(given, 192),
        )

    def c(self, given: int) -> Block:
        """1×3 and 3×1 kernels side by side, for more kinds of feature."""

        def forked(trunk: Block) -> Block:
            fork = side_by_side(*(self.chain(trunk.channels, (384, kernel)) for kernel in (ROW_3, COLUMN_3)))
            return Block(fork.channels, trunk, fork)

        return side_by_side(
            self.chain(given, (320, 1)),
            forked(self.chain(given, (384, 1))),
            forked(self.chain(given, (448, 1), (384, 3))),
            self.pooled(given, 192),
        )

    def reduction(self, given: int) -> Block:
        """Halves the maps by a convolution beside a pool, since the pool alone is a bottleneck."""
        strided = self.chain(given, (192, 1), (512, 3), stride=2)
        return side_by_side(strided, Block(given, nn.MaxPool2d(3, 2, 1)))


class Network(nn.Module):
    """From the pieces' integers to a logit for each label. Width 1 ends in the paper's 2048 features."""

    def __init__(self, info: ModelInfo, width: float) -> None:
        super().__init__()
        self._mean, self._gain = info.mean, 1 / info.deviation
        make = Modules(width)
        blocks = [make.stem(info.channels)]
        for module in [*[make.a] * 5, make.reduction, *[make.b] * 4, make.reduction, *[make.c] * 2]:
            blocks.append(module(blocks[-1].channels))
        self.features = nn.Sequential(*blocks)
        self.decide = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(blocks[-1].channels, len(info.labels)))

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.decide(self.features((pixels.float() - self._mean) * self._gain).mean((2, 3)))
        return logits
