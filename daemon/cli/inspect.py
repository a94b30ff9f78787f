"""The command that inspects files without a daemon."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inspectd.daemon.cli.options import AsJson, Assignments, Method, Model, PipelineArgument, table
from inspectd.errors import InspectdError, SettingsError

if TYPE_CHECKING:
    from inspectd.daemon.config import StationConfig
    from inspectd.daemon.offline import Batch
    from inspectd.frame import Frame
    from inspectd.pipeline import Inspection


def inspect(
    pipeline: PipelineArgument,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or videos.")],
    method: Method = None,
    model: Model = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write annotated pictures here.")
    ] = None,
    sequence: Annotated[bool, typer.Option("--sequence", help="The files are one run, in order.")] = False,
) -> None:
    """Inspect files, folders or videos, with no daemon.

    --set takes the pipeline's keys, and the driver's as driver.KEY. The exit code is 0 when all input
    was inspected, whatever the verdicts.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress
    from rich.text import Text

    from inspectd.daemon import logs, offline
    from inspectd.daemon.cli import views
    from inspectd.events import Gap, Result, Uninspected, encode

    logs.configure()
    config, batch = _prepare(table(assignments, type=pipeline, method=method, model=model), paths)
    out, errors = Console(soft_wrap=True), Console(stderr=True, soft_wrap=True)
    # On one terminal, lines go through the progress bar's console, which keeps the bar below them.
    show = (errors if errors.is_terminal and out.is_terminal else out).print
    pictures = Overlays(overlay) if overlay else None
    counts: Counter[str] = Counter()
    seen: Counter[str | None] = Counter()
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=errors,
        transient=True,
        redirect_stdout=out.is_terminal,
        disable=not errors.is_terminal or (as_json and out.is_terminal),
    ) as progress:
        bar = progress.add_task("Inspecting", total=None)
        for step in offline.inspect(config, batch, sequence=sequence):
            for event in step.events:
                word, rest = views.headline(event)
                counts[word] += 1
                if as_json:
                    typer.echo(encode(event))
                if not isinstance(event, Result | Gap):
                    if not as_json and (isinstance(event, Uninspected) or "chainage_m" in rest):
                        show(Text.assemble((f"{word:16}", views.STYLES[word]), views.printable(rest)))
                    continue
                source = event.frame.source
                name = f"{source} [{seen[source]}]" if seen[source] else f"{source}"
                seen[source] += 1
                text = Text.assemble(
                    (f"{word:16}", views.STYLES[word]), views.printable(f"{name}  {rest}".strip())
                )
                if not as_json:
                    show(text)
                elif isinstance(event, Gap):
                    errors.print(text)
                if pictures and step.view:
                    pictures.write(*step.view, word)
                progress.update(bar, advance=1, total=batch.total)
    totals = ", ".join(f"{counts[word]} {word}" for word in ("pass", "fail", "not_inspectable"))
    typer.echo(f"{totals}; {counts['defect']} defect{'' if counts['defect'] == 1 else 's'}", err=True)
    if counts["gap"]:
        raise InspectdError(f"{counts['gap']} of the inputs could not be inspected")


def _prepare(keys: dict[str, Any], paths: list[Path]) -> tuple[StationConfig, Batch]:
    from inspectd import plugins
    from inspectd.daemon.config import StationConfig, StationSettings
    from inspectd.daemon.offline import Batch

    driver = keys.pop("driver", {})
    if not isinstance(driver, dict):
        raise SettingsError("--set driver: expected driver.KEY=VALUE")
    driver = {"type": "files", **driver}
    pipeline = plugins.pipeline_settings(keys, where="")
    sources = [(str(path), plugins.driver_settings({**driver, "path": path})) for path in paths]
    settings = StationSettings(driver=driver, pipeline=keys)
    config = StationConfig(keys["type"], Path(), settings, sources[0][1], pipeline)
    return config, Batch(sources, pipeline.takes_shots)


class Overlays:
    """Writes NAME.overlay.png for each frame, and the pipeline's own pictures beside it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._used: Counter[str] = Counter()

    def write(self, frame: Frame, inspection: Inspection, verdict: str) -> None:
        from inspectd.daemon import overlay

        stem = Path(frame.source or "frame").stem[:60].replace(".", "_")
        name = f"{stem}.{self._used[stem]:06d}" if self._used[stem] else stem
        self._used[stem] += 1
        pictures = {"overlay": overlay.annotated(frame, inspection, verdict)}
        pictures |= {kind: draw() for kind, draw in inspection.images.items()}
        for kind, picture in pictures.items():
            (self._folder / f"{name}.{kind}.png").write_bytes(overlay.encode(picture, ".png"))
