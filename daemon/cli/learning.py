"""The commands that make, learn from and score against labelled data sets."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from inspectd.daemon.cli.options import AsJson, Assignments, Method, Model, PipelineArgument, table
from inspectd.errors import InspectdError

if TYPE_CHECKING:
    from inspectd.pipeline import PipelineSettings

T = TypeVar("T")
REHEARSAL_SEED = 2**31
"""Far from any that `simulate` is given, or the rehearsal would hold the test frames of a simulated set."""
SOURCES = "an ONNX file, `shipped`, or the model that a TOML configuration runs."
Station = Annotated[str | None, typer.Option(help="Whose model, if the configuration's stations differ.")]
FLATTERED = (
    "This threshold was chosen on the frames that score it, so these figures flatter it.\n"
    "Give other frames the split `validation`, and it is chosen on those."
)


def simulate(
    pipeline: PipelineArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="How many frames. Every fifth is for testing.")] = 200,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same set.")] = 0,
    assignments: Assignments = None,
) -> None:
    """Write a labelled data set from a simulated instrument."""
    _simulate(pipeline, folder, count, seed, table(assignments))
    typer.echo(f"Wrote {count} frames to {folder}")


def train(
    pipeline: PipelineArgument,
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Labelled data sets.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    start: Annotated[str | None, typer.Option("--from", metavar="MODEL", help=f"Fine-tune {SOURCES}")] = None,
    station: Station = None,
    method: Method = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on labelled data sets. Their test splits are never opened."""
    import tempfile

    from inspectd import dataset
    from inspectd.daemon.cli import models

    settings = models.training(pipeline, table(assignments, method=method), start, station)
    parts = [[sample for sample in dataset.read(folder) if sample.split != "test"] for folder in datasets]
    for folder, samples in zip(datasets, parts, strict=True):
        if not samples:
            raise InspectdError(f"{folder}: all its images are in the test split, so none can be trained on")
    if out.is_dir():
        raise InspectdError(f"--out {out}: this is a folder; name a file such as {out / pipeline}.onnx")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=out.parent) as rehearsal:
        if settings.rehearse:
            _simulate(
                pipeline, Path(rehearsal), settings.rehearse, REHEARSAL_SEED + settings.seed, {}, test_every=0
            )
            parts.append(dataset.read(Path(rehearsal)))
        figures = settings.train(parts, out)
    typer.echo(json.dumps(figures) if as_json else _columns(f"{out} on the validation part", figures))


def evaluate(
    pipeline: PipelineArgument,
    folder: Annotated[Path, typer.Argument(metavar="DATASET", help="A labelled data set.")],
    split: Annotated[
        Literal["test", "validation", "train", "all"] | None,
        typer.Option(help="The part to score: by default test, or all of a set that has no splits."),
    ] = None,
    method: Method = None,
    model: Model = None,
    against: Annotated[str | None, typer.Option(metavar="MODEL", help=f"Compare with {SOURCES}")] = None,
    station: Station = None,
    recall: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, help="Propose a threshold that finds this share of defects."),
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw precision-recall curves and other plots there.")
    ] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score a pipeline against a labelled data set."""
    from msgspec.structs import replace

    from inspectd import dataset, plugins
    from inspectd.daemon.cli import models
    from inspectd.pipelines import comparison
    from inspectd.pipelines.evaluation import Evaluator, Report

    if plots and not find_spec("matplotlib"):
        raise InspectdError("--plots needs matplotlib: pip install 'inspectd[train]'")
    new, *old = models.compared(pipeline, table(assignments, method=method), model, against, station)
    if recall and not hasattr(new, "threshold"):
        raise InspectdError(f"--recall: `{pipeline}` has no threshold")
    everything = dataset.read(folder)
    split = split or ("test" if any(sample.split for sample in everything) else "all")
    samples = [sample for sample in everything if split in ("all", sample.split)]
    if not samples:
        raise InspectdError(f"{folder}: no image is in the {split} split; choose another with --split")
    evaluator: Evaluator = (
        plugins.find("evaluators", pipeline) if pipeline in plugins.names("evaluators") else Evaluator()
    )

    def score(settings: PipelineSettings, part: Sequence[dataset.Sample] = samples) -> Report:
        shown = _progress(part, "Evaluating", len(part))
        if type(evaluator).evaluate is not Evaluator.evaluate:
            return Report(figures=evaluator.evaluate(settings, shown))
        return evaluator.report(settings, shown)

    reports = [score(settings) for settings in (new, *old)]
    columns = [{"split": split, **comparison.figures_of(report)} for report in reports]
    shown: dict[str, object] = {**columns[0], **({"against": columns[1]} if old else {})}
    texts = [_columns(f"{pipeline} on {folder}", *reversed(columns))]
    if old and split in ("all", "train"):
        texts.append("This part is not held back: it flatters a model that was trained on it.")

    proposed = None
    if recall:
        apart = [s for s in everything if s.split == "validation" and split in ("test", "train")]
        chosen_by = score(new, apart) if apart else reports[0]
        proposed = comparison.proposal(recall, chosen_by, lambda at: score(replace(new, threshold=at)))
        source = {"chosen_on": "validation" if apart else split, "scored_on": split}
        shown["proposal"] = {"wanted_recall": recall, **source, **proposed}
        texts.append(_columns(f"For a recall of {recall}", source | proposed))
        if proposed["threshold"] is None:
            texts.append("No threshold reaches it.")
        elif not apart:
            texts.append(FLATTERED)
    if plots:
        drawn = comparison.draw(reports, proposed, f"{folder.resolve().name}, {split}", plots)
        texts.append("\n".join(f"Drew {path}" for path in drawn) or "There is no curve to draw.")
    typer.echo(json.dumps(shown) if as_json else "\n\n".join(texts))


def _simulate(
    pipeline: str, folder: Path, count: int, seed: int, options: Mapping[str, object], test_every: int = 5
) -> None:
    from inspectd import dataset, plugins
    from inspectd.settings import parse

    scene = parse(plugins.find("scenes", pipeline), options)
    splits = ("test" if test_every and n % test_every == 0 else "train" for n in range(1, count + 1))
    drawn = zip(splits, scene.examples(seed), strict=False)
    examples = ((frame, truths, split) for split, (frame, truths) in drawn)
    dataset.write(folder, _progress(examples, "Simulating", count))


def _progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True, disable=not console.is_terminal)


def _columns(title: str, *columns: Mapping[str, object]) -> str:
    """A line for each figure, with its value in each of the `columns`."""
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [
        [
            name.replace("_", " "),
            *("–" if column.get(name) is None else str(column[name]) for column in columns),
        ]
        for name in names
    ]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, ["", *row], [0, *widths])).rstrip() for row in rows)
    return "\n".join([title, *lines])
