"""The one training loop, for any network and loss."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from rich.console import Console
from rich.progress import Progress, TextColumn
from torch import Tensor, nn

from inspectd.dataset import Sample
from inspectd.errors import InspectdError, SettingsError
from inspectd.frame import Pixels
from inspectd.pipelines.evaluation import Figures
from inspectd.pipelines.inference.runner import Device
from inspectd.settings import Settings

Batches = Callable[[np.random.Generator], Sequence[Pixels]]
"""Draws one batch: the network's input, then whatever the loss takes after the network's output."""


class TrainingSettings(Settings, frozen=True, kw_only=True):
    """The keys of `inspectd train --set`. An entry point in `inspectd.trainers` names a subclass."""

    steps: Annotated[int, Meta(ge=1)] = 3000
    """How many batches to learn from."""
    batch: Annotated[int, Meta(ge=2, le=4096)] = 16
    """The examples in a batch."""
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.004
    """The peak of the one-cycle schedule."""
    validation: Annotated[float, Meta(gt=0, le=0.5)] = 0.2
    """The share of each data set that is held back to choose the threshold, unless it marks its own."""
    seed: Annotated[int, Meta(ge=0)] = 0
    """The same seed and data give the same model on the same machine."""
    device: Device = "auto"
    """Where to train."""
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None
    """The CPU threads to train on. By default, one for each core."""
    start: Path | None = None
    """A model to go on from. `--from` sets it, together with defaults that suit fine-tuning."""
    rehearse: Annotated[int, Meta(ge=0, le=100_000)] = 0
    """Frames that the command simulates and adds as the last data set, so that the model does not forget."""

    def shipped(self) -> Path:
        """The model that ships for this method. A subclass that gives it also honours `start`."""
        raise SettingsError("this method cannot go on from a model; train it without --from")

    def fine_tuning(self) -> Mapping[str, object]:
        """The defaults that `--from` puts in place of the fields' own."""
        return {}

    def train(self, datasets: Sequence[Sequence[Sample]], out: Path) -> Figures:
        """Learn from these samples, none of a test split. Write the model, and return validation figures."""
        raise NotImplementedError


def hold_back(samples: Sequence[Sample], settings: TrainingSettings) -> tuple[list[Sample], list[Sample]]:
    """The training and validation parts. A group is never parted, so a set of one group has no validation."""
    held = {sample.group for sample in samples if sample.split == "validation"}
    if not held:
        sizes: dict[str, int] = defaultdict(int)
        for sample in samples:
            sizes[sample.group] += 1
        groups = list(sizes)
        np.random.default_rng(settings.seed).shuffle(groups)
        room = settings.validation * len(samples)
        for group in sorted(groups, key=sizes.__getitem__)[:-1]:
            if held and sizes[group] > room:
                break
            held.add(group)
            room -= sizes[group]
    return [s for s in samples if s.group not in held], [s for s in samples if s.group in held]


def adamw(parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)


def fit(
    build: Callable[[], nn.Module],
    batches: Batches,
    loss: Callable[..., Tensor],
    settings: TrainingSettings,
    optimise: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer] = adamw,
) -> nn.Module:
    """Train the network that `build` makes, and return it on the CPU, ready to export."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise SettingsError("device: this torch has no working CUDA device; set device=cpu")
    device = "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
    if settings.threads:
        torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    network = build().to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = optimise(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, settings.learning_rate, total_steps=max(settings.steps, 20), pct_start=0.1
    )
    columns = (*Progress.get_default_columns(), TextColumn("loss {task.fields[loss]:.3f}"))
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task(f"Training on {device}", total=settings.steps, loss=0)
        smoothed = 0.0
        for step in range(settings.steps):
            inputs, *targets = (torch.from_numpy(array).to(device) for array in batches(rng))
            value = loss(network(inputs), *targets)
            if not value.isfinite():
                raise InspectdError(f"training diverged at step {step}; lower learning_rate")
            optimiser.zero_grad()
            value.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            schedule.step()
            smoothed += (value.item() - smoothed) / min(step + 1, 50)
            progress.update(task, advance=1, loss=smoothed)
    trained: nn.Module = network.cpu().eval()
    return trained
