"""The commands that make, learn from and score against labelled data sets."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

from inspectd.daemon.cli.options import AsJson, Assignments, Method, Model, PipelineArgument, table
from inspectd.errors import InspectdError

T = TypeVar("T")
TEST_EVERY = 5


def simulate(
    pipeline: PipelineArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="How many frames. Every fifth is for testing.")] = 200,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same set.")] = 0,
    assignments: Assignments = None,
) -> None:
    """Write a labelled data set from a simulated instrument."""
    from inspectd import dataset, plugins
    from inspectd.settings import parse

    scene = parse(plugins.find("scenes", pipeline), table(assignments))
    splits = ("train" if number % TEST_EVERY else "test" for number in range(1, count + 1))
    drawn = zip(splits, scene.examples(seed), strict=False)
    examples = ((frame, truths, split) for split, (frame, truths) in drawn)
    dataset.write(folder, _progress(examples, "Simulating", count))
    typer.echo(f"Wrote {count} frames to {folder}")


def train(
    pipeline: PipelineArgument,
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Labelled data sets.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    method: Method = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on labelled data sets. Their test splits are never opened."""
    from inspectd import dataset, plugins
    from inspectd.settings import parse

    try:
        trainer = plugins.find("trainers", pipeline)
    except ModuleNotFoundError as error:
        raise InspectdError(f"training needs {error.name}: pip install 'inspectd[train]'") from None
    settings = parse(trainer, table(assignments, method=method))
    parts = [[sample for sample in dataset.read(folder) if sample.split != "test"] for folder in datasets]
    for folder, samples in zip(datasets, parts, strict=True):
        if not samples:
            raise InspectdError(f"{folder}: all its images are in the test split, so none can be trained on")
    if out.is_dir():
        raise InspectdError(f"--out {out}: this is a folder; name a file such as {out / pipeline}.onnx")
    out.parent.mkdir(parents=True, exist_ok=True)
    _show(f"{out} on the validation part", settings.train(parts, out), as_json)


def evaluate(
    pipeline: PipelineArgument,
    folder: Annotated[Path, typer.Argument(metavar="DATASET", help="A labelled data set.")],
    split: Annotated[
        Literal["test", "validation", "train", "all"] | None,
        typer.Option(help="The part to score: by default test, or all of a set that has no splits."),
    ] = None,
    method: Method = None,
    model: Model = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score a pipeline against a labelled data set."""
    from inspectd import dataset, plugins
    from inspectd.pipelines.evaluation import Evaluator

    keys = table(assignments, type=pipeline, method=method, model=model)
    settings = plugins.pipeline_settings(keys, where="")
    samples = dataset.read(folder)
    split = split or ("test" if any(sample.split for sample in samples) else "all")
    samples = [sample for sample in samples if split in ("all", sample.split)]
    if not samples:
        raise InspectdError(f"{folder}: no image is in the {split} split; choose another with --split")
    evaluator = (
        plugins.find("evaluators", pipeline) if pipeline in plugins.names("evaluators") else Evaluator()
    )
    figures = evaluator.evaluate(settings, _progress(samples, "Evaluating", len(samples)))
    _show(f"{pipeline} on {folder}", {"split": split, **figures}, as_json)


def _progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True, disable=not console.is_terminal)


def _show(title: str, figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(figures))
        return
    typer.echo(title)
    width = max(map(len, figures))
    for name, value in figures.items():
        typer.echo(f"  {name.replace('_', ' '):{width}}  {'–' if value is None else value}")
