"""The command that inspects files without a daemon."""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.options import AsJson, Assignments, Method, Model, PipelineArgument, table
from inspectd.errors import InspectdError, SettingsError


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
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Spread the work over this many processes.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
    ] = None,
) -> None:
    """Inspect files, folders or videos, with no daemon.

    --set takes the pipeline's keys, and the driver's as driver.KEY. The exit code is 0 when all input
    was inspected, whatever the verdicts.
    """
    from inspectd.daemon import logs
    from inspectd.daemon.cli import printer, views
    from inspectd.daemon.offline import Batch
    from inspectd.events import Gap, Result, Uninspected, encode

    logs.configure()
    keys = table(assignments, type=pipeline, method=method, model=model)
    if not isinstance(driver := keys.pop("driver", {}), dict):
        raise SettingsError("--set driver: expected driver.KEY=VALUE")
    batch = Batch(
        keys, paths, driver=driver, sequence=sequence, overlay=overlay, workers=workers, scheduler=scheduler
    )
    counts: Counter[str] = Counter()
    seen: Counter[str | None] = Counter()
    with closing(printer.Printer(as_json)) as lines, closing(batch.events()) as events:
        for event in events:
            word, rest = views.headline(event)
            counts[word] += 1
            if as_json:
                sys.stdout.buffer.write(encode(event) + b"\n")
                sys.stdout.buffer.flush()
            if isinstance(event, Result | Gap):
                source = event.frame.source
                name = f"{source} [{seen[source]}]" if seen[source] else f"{source}"
                seen[source] += 1
                if not as_json or isinstance(event, Gap):
                    lines.show(word, f"{name}  {rest}".strip())
                lines.advance(batch.total)
            elif not as_json and (isinstance(event, Uninspected) or "chainage_m" in rest):
                lines.show(word, rest)
    totals = ", ".join(f"{counts[word]} {word}" for word in ("pass", "fail", "not_inspectable"))
    typer.echo(f"{totals}; {counts['defect']} defect{'' if counts['defect'] == 1 else 's'}", err=True)
    if counts["gap"]:
        raise InspectdError(f"{counts['gap']} of the inputs could not be inspected")
