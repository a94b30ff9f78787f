"""The two networks of the default method. Both begin as MobileNetV4-Conv-Small does (Qin et al., 2024)."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from inspectd.errors import SettingsError
from inspectd.pipelines.components.naming import HEIGHT, WIDTH
from inspectd.pipelines.components.pyramid import GREY
from inspectd.pipelines.training.detector import convolution

DEVIATION = 58
BOTTLENECKS = {
    # The name in timm: channels before, within and after; the two depthwise kernels; the stride.
    "2.0": (64, 192, 96, 5, 5, 2),
    "2.1": (96, 192, 96, 0, 3, 1),
    "2.2": (96, 192, 96, 0, 3, 1),
    "2.3": (96, 192, 96, 0, 3, 1),
    "2.4": (96, 192, 96, 0, 3, 1),
    "2.5": (96, 384, 96, 3, 0, 1),
    "3.0": (96, 576, 128, 3, 3, 2),
    "3.1": (128, 512, 128, 5, 5, 1),
}


class Layer(nn.Sequential):
    """A convolution and its batch norm, which know their names in timm's file."""

    def __init__(
        self, names: tuple[str, str], before: int, after: int, size: int, stride: int = 1, groups: int = 1
    ) -> None:
        layer = nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)
        super().__init__(layer, nn.BatchNorm2d(after))
        self.names = names


class Bottleneck(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        before, within, after, first, second, stride = BOTTLENECKS[name]

        def layer(role: str, *shape: int) -> Layer:
            return Layer((f"blocks.{name}.{role}.conv", f"blocks.{name}.{role}.bn"), *shape)

        self.is_residual = stride == 1
        self.layers = nn.Sequential(
            *([layer("dw_start", before, before, first, 1, before)] if first else []),
            layer("pw_exp", before, within, 1),
            nn.ReLU(inplace=True),
            *([layer("dw_mid", within, within, second, stride, within), nn.ReLU(True)] if second else []),
            layer("pw_proj", within, after, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x)
        return x + y if self.is_residual else y


def stem() -> nn.Module:
    """From colours to 64 channels at an eighth of the size."""
    shapes = {"0.0": (32, 32, 3, 2), "0.1": (32, 32, 1), "1.0": (32, 96, 3, 2), "1.1": (96, 64, 1)}
    layers = [Layer(("conv_stem", "bn1"), 3, 32, 3, 2)]
    layers += [Layer((f"blocks.{n}.conv", f"blocks.{n}.bn1"), *shape) for n, shape in shapes.items()]
    return nn.Sequential(*(step for layer in layers for step in (layer, nn.ReLU(inplace=True))))


class ProposerNetwork(nn.Module):
    """The maps of a dense detector with one label. Each cell at an eighth answers for four at a quarter."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stem()
        self.context = nn.Sequential(*map(Bottleneck, ("2.0", "2.1", "2.2")), convolution(96, 64, size=1))
        self.head = nn.Sequential(convolution(64, 64), maps := nn.Conv2d(64, 5 * 4, 1))
        assert maps.bias is not None
        nn.init.normal_(maps.weight, std=0.01)
        nn.init.constant_(maps.bias, 0.5)
        nn.init.constant_(maps.bias[:4], -3)  # Nearly every cell is empty.

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.stem((pixels.float() - GREY) * (1 / DEVIATION))
        x = x + functional.interpolate(self.context(x), scale_factor=2.0)
        return functional.pixel_shuffle(self.head(x), 2)


class NamerNetwork(nn.Module):
    """For a window: a logit for each label and for no part, then how far to move the box's four sides."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(stem(), *(Bottleneck(name) for name in BOTTLENECKS if name < "3"))
        self.deep = nn.Sequential(Bottleneck("3.0"), Bottleneck("3.1"), convolution(128, 256, size=1))
        self.layout = convolution(96, 32, size=1)
        self.mix = convolution(256 + 32 * (HEIGHT // 16) * (WIDTH // 16) + 1, 256, size=1)
        self.dropout = nn.Dropout(0.1)
        self.sides = nn.Conv2d(256, 4, 1)
        self.logits = nn.Conv2d(256, labels + 1, 1)
        nn.init.normal_(self.sides.weight, std=0.001)

    def forward(self, windows: Tensor) -> Tensor:
        x = self.stem((windows[:, :3].float() - GREY) * (1 / DEVIATION))
        slenderness = windows[:, 3:, :1, :1].float() * (1 / 16)
        looks, layout = self.deep(x).mean((2, 3), keepdim=True), self.layout(x).flatten(1)[..., None, None]
        x = self.mix(torch.cat([looks, layout, slenderness], 1))
        sides = self.sides(x) * 0.25
        return torch.cat([self.logits(self.dropout(x)), sides], 1).flatten(1)


def with_backbone(network: nn.Module, path: Path) -> nn.Module:
    """Fill in what timm's `mobilenetv4_conv_small` learnt on ImageNet, from its safetensors file."""
    try:
        content = path.read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        header = json.loads(content[8:start])
        for layer in (module for module in network.modules() if isinstance(module, Layer)):
            for name, part in zip(layer.names, layer, strict=True):
                for key, tensor in part.state_dict().items():
                    if tensor.is_floating_point():
                        first, last = header[f"{name}.{key}"]["data_offsets"]
                        values = np.frombuffer(content[start + first : start + last], np.float32)
                        tensor.copy_(torch.tensor(values.reshape(tensor.shape)))
    except OSError as error:
        raise SettingsError(f"backbone: {path}: {error.strerror}") from None
    except (ValueError, KeyError):
        raise SettingsError(f"backbone: {path} is not timm's mobilenetv4_conv_small as safetensors") from None
    return network


def relabelled(logits: nn.Conv2d, before: Sequence[str | None], after: Sequence[str | None]) -> nn.Conv2d:
    """A last layer for other labels, which keeps what was learnt of those that stay."""
    layer = nn.Conv2d(logits.in_channels, len(after), 1)
    for old, new in zip(logits.state_dict().values(), layer.state_dict().values(), strict=True):
        for n, label in enumerate(after):
            if label in before:
                new[n] = old[before.index(label)]
    return layer
