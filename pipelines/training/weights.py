"""Loads an exported model back into torch, so that training can go on from it."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.model import trained_for
from inspectd.pipelines.inference.runner import ModelError, Runner
from inspectd.pipelines.training.export import difference

WEIGHTED = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)


def info_of(path: Path, pipeline: str) -> ModelInfo:
    """What the file says about itself, if it was trained for `pipeline`."""
    return trained_for(pipeline, Runner(path, "cpu")).info


def restore(network: nn.Module, path: Path, batch: Pixels) -> nn.Module:
    """Make the network compute what its exported file does. `batch` is real input.

    The export folded batch norms into their convolutions. So each is set to hand on `batch` unchanged,
    but for that convolution's bias.
    """
    graph = onnx.load(path).graph
    arrays = _arrays(graph)
    layers = _layers(graph, arrays)
    kept = {module for name, module in network.named_modules() if f"{name}.running_mean" in arrays}
    biases: list[Tensor] = []

    def load(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        if isinstance(layer, WEIGHTED):
            weight, bias = next(layers)
            layer.weight.copy_(weight.view(layer.weight.shape))
            if bias is not None:
                biases.append(bias) if layer.bias is None else layer.bias.copy_(bias)
        elif isinstance(layer, NORMS) and layer not in kept:
            variance, mean = torch.var_mean(inputs[0].transpose(0, 1).flatten(1), 1, correction=0)
            layer.running_var, layer.running_mean = variance, mean
            layer.weight.copy_((variance + layer.eps).sqrt())
            layer.bias.copy_(mean + (biases.pop() if biases else 0))

    # A folded convolution has lost its name. The file lists it where it runs, which only a run reveals.
    hooks = [layer.register_forward_pre_hook(load) for layer in network.modules()]
    try:
        network.load_state_dict(arrays, strict=False)
        with torch.no_grad():
            network.eval()(torch.from_numpy(batch))
        fits = next(layers, None) is None
    except (RuntimeError, StopIteration):
        fits = False
    for hook in hooks:
        hook.remove()
    if not fits or difference(network, path, batch):
        raise ModelError(f"model {path}: its layers are not those of the network that is to be trained")
    return network


def fold_norms(network: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution before it, so that small batches cannot move it."""
    for block in network.eval().modules():
        if isinstance(block, nn.Sequential):
            for n, (layer, norm) in enumerate(zip(block, list(block)[1:], strict=False)):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    block[n], block[n + 1] = nn.utils.fuse_conv_bn_eval(layer, norm), nn.Identity()
    return network


def _arrays(graph: onnx.GraphProto) -> dict[str, Tensor]:
    arrays = {array.name: torch.tensor(onnx.numpy_helper.to_array(array)) for array in graph.initializer}
    for node in graph.node:  # Arrays that are equal are stored once.
        if node.op_type == "Identity" and node.input[0] in arrays:
            arrays[node.output[0]] = arrays[node.input[0]]
    return arrays


def _layers(graph: onnx.GraphProto, arrays: dict[str, Tensor]) -> Iterator[tuple[Tensor, Tensor | None]]:
    """The weight and bias of each convolution and linear layer."""
    for node in graph.node:
        if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul") and node.input[1] in arrays:
            weight, *bias = (arrays[name] for name in node.input[1:])
            yield weight.T.contiguous() if node.op_type == "MatMul" else weight, bias[0] if bias else None
