"""Merges the networks of the folds."""

import copy
from collections.abc import Sequence

from torch import nn


def average(networks: Sequence[nn.Module]) -> nn.Module:
    """Networks that set out from the same weights stay near enough for their mean to be a network too."""
    mean, states = copy.deepcopy(networks[0]), [network.state_dict() for network in networks]
    mean.load_state_dict({key: sum(state[key] for state in states) / len(states) for key in states[0]})
    return mean
