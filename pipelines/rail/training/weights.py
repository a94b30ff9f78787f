"""Starting points for training that are better than random weights."""

import copy
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from inspectd.frame import Pixels


def restore(network: nn.Module, path: Path, batch: Pixels) -> nn.Module:
    """Make the network compute what its exported file does, so that training can go on from there.

    The export folded each batch norm into its convolution. So each is set to hand on `batch` unchanged,
    but for that convolution's bias.
    """
    graph = onnx.load(path).graph
    arrays = {array.name: torch.tensor(onnx.numpy_helper.to_array(array)) for array in graph.initializer}
    folded = ([arrays[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv")
    biases: list[Tensor] = []

    def load(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        if isinstance(layer, nn.Conv2d):
            weight, bias = next(folded)
            layer.weight.copy_(weight)
            if layer.bias is None:
                biases.append(bias)
            else:
                layer.bias.copy_(bias)
        elif isinstance(layer, nn.BatchNorm2d):
            variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
            layer.running_var, layer.running_mean = variance, mean
            layer.weight.copy_((variance + layer.eps).sqrt())
            layer.bias.copy_(mean + biases.pop())

    # The file lists its convolutions in the order in which they run, which only a run reveals.
    hooks = [layer.register_forward_pre_hook(load) for layer in network.modules()]
    with torch.no_grad():
        network.eval()(torch.from_numpy(batch))
    for hook in hooks:
        hook.remove()
    return network


def average(networks: Sequence[nn.Module]) -> nn.Module:
    """Networks that set out from the same weights stay near enough for their mean to be a network too."""
    mean, states = copy.deepcopy(networks[0]), [network.state_dict() for network in networks]
    mean.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
    return mean
