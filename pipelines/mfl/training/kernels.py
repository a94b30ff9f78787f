"""The paper's first layer: a sparse autoencoder's kernels, with like entropies and none like another."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from inspectd.frame import Pixels

KERNELS, SIDE, STRIDE = 40, 5, 2
PATCHES, ITERATIONS = 200, 1200
MAX_SPREAD = 0.15
EPSILON = 0.5
MAX_RESIDUAL = 0.8
SPARSITY = 0.1
"""The mean activation that each hidden unit is held to. The paper gives none."""
BINS = 16
RETRAINING, MAX_ROUNDS = 200, 30


@dataclass(frozen=True, slots=True)
class Kernels:
    weights: Tensor
    """40 × 75."""
    biases: Tensor

    def entropies(self, patches: Tensor) -> Tensor:
        """In bits, of each kernel's activations. Each shares itself between two bins, to have a gradient."""
        levels = torch.sigmoid(patches @ self.weights.T + self.biases) * (BINS - 1)
        shares = (1 - (levels[..., None] - torch.arange(BINS)).abs()).clamp(min=0).mean(0)
        return -(shares * (shares + 1e-9).log2()).sum(1)

    def spread(self, patches: Tensor) -> float:
        """The gap from the highest entropy to the lowest, as a share of the highest."""
        entropies = self.entropies(patches).detach()
        return float(1 - entropies.min() / entropies.max())

    def differences(self) -> Tensor:
        """The paper's E for each pair: the distance between their weights, each scaled to length 1."""
        directions = nn.functional.normalize(self.weights)
        return (2 - 2 * directions @ directions.T).clamp(min=1e-9).sqrt()

    def redundant_pairs(self) -> Tensor:
        return (self.differences() < EPSILON).triu(1).nonzero()


def random_patches(images: Pixels, rng: np.random.Generator) -> Tensor:
    """From N×3×H×W floats, with each patch as a row."""
    count, _, height, width = images.shape
    places = rng.integers((count, height - SIDE + 1, width - SIDE + 1), size=(PATCHES, 3))
    return torch.tensor(np.stack([images[n, :, y : y + SIDE, x : x + SIDE].ravel() for n, y, x in places]))


def random_kernels() -> Kernels:
    layer = nn.Linear(3 * SIDE**2, KERNELS)
    return Kernels(layer.weight.detach(), layer.bias.detach())


def pretrained(patches: Tensor, *, constrained: bool = True) -> Kernels:
    """After each round, the later kernel of each redundant pair starts anew, until all the rules are met."""
    encoder, decoder = nn.Linear(patches.shape[1], KERNELS), nn.Linear(KERNELS, patches.shape[1])
    kernels = Kernels(encoder.weight, encoder.bias)
    optimiser = torch.optim.Adam(
        [*encoder.parameters(), *decoder.parameters()], 0.005, weight_decay=1e-4, fused=True
    )
    for number in range(MAX_ROUNDS):
        with torch.no_grad():
            if number:
                anew, fresh = kernels.redundant_pairs()[:, 1], random_kernels()
                encoder.weight[anew], encoder.bias[anew] = fresh.weights[anew], fresh.biases[anew]
                decoder.weight[:, anew] = 0
        for _ in range(RETRAINING if number else ITERATIONS):
            hidden = torch.sigmoid(encoder(patches))
            residual = (decoder(hidden) - patches).square().mean() / patches.var(0).mean()
            active = hidden.mean(0).clamp(1e-6, 1 - 1e-6)
            loss = residual - (SPARSITY * active.log() + (1 - SPARSITY) * (1 - active).log()).mean()
            if constrained:
                entropies = kernels.entropies(patches)
                loss = loss + (1 + number) * (entropies / entropies.mean()).var()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        balanced = kernels.spread(patches) <= MAX_SPREAD and not len(kernels.redundant_pairs())
        if not constrained or (balanced and residual < MAX_RESIDUAL):
            break
    return Kernels(encoder.weight.detach(), encoder.bias.detach())
