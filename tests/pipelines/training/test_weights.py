import numpy as np
import pytest
import torch
from torch import nn

from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import ModelError
from inspectd.pipelines.training.export import export
from inspectd.pipelines.training.weights import fold_norms, info_of, restore

INFO = ModelInfo(pipeline="test", labels=("a", "b"), thresholds=(0.5, 0.5), heights=(8,), widths=(8,))
BATCH, OTHER = np.random.default_rng(0).integers(0, 255, (2, 6, 1, 8, 8), np.uint8)


class Network(nn.Sequential):
    def __init__(self, width=4, activation=nn.ReLU, depth=1):
        super().__init__(
            *(nn.Conv2d(1, width, 3, bias=False), nn.BatchNorm2d(width), activation()),
            *(nn.Conv2d(width, width, 1), nn.BatchNorm2d(width), nn.ELU(), nn.BatchNorm2d(width)),
            *(nn.Flatten(), nn.Linear(36 * width, 5, bias=False), nn.BatchNorm1d(5), nn.Linear(5, 2)),
            *(nn.Linear(2, 2) for _ in range(depth)),
        )

    def forward(self, pixels):
        return super().forward(pixels.float() / 64)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    network = Network()
    for parameter in network.parameters():
        parameter.data += torch.randn_like(parameter) / 4
    network(torch.from_numpy(OTHER))
    export(network, INFO, BATCH, path := tmp_path_factory.mktemp("model") / "model.onnx")
    return network, path


@pytest.mark.parametrize("finish", [lambda network: network, fold_norms])
def test_a_restored_network_computes_what_the_exported_one_did(exported, finish):
    original, path = exported
    restored, pixels = finish(restore(Network(), path, BATCH)), torch.from_numpy(OTHER)
    assert torch.allclose(restored(pixels), original(pixels), atol=1e-3)


@pytest.mark.parametrize("other", [{"width": 5}, {"activation": nn.Tanh}, {"depth": 0}, {"depth": 2}])
def test_another_networks_file_is_refused(exported, other):
    with pytest.raises(ModelError, match="its layers are not those of the network"):
        restore(Network(**other), exported[1], BATCH)


def test_a_model_says_what_it_is_for(exported):
    assert info_of(exported[1], "test") == INFO
    with pytest.raises(ModelError, match="it is for `test`, not for `rail`"):
        info_of(exported[1], "rail")
