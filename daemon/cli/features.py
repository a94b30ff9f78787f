"""The command that writes the feature list of a pipeline run."""

import sys
from collections.abc import Generator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from inspectd.daemon.cli.options import Assignments, Method, Model, table
from inspectd.errors import InspectdError, SettingsError

if TYPE_CHECKING:
    from inspectd.events import Event
    from inspectd.pipelines.mfl import MflSettings


def features(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="The run's files, or their folder.")],
    out: Annotated[Path | None, typer.Option(help="The CSV file to write, in place of printing it.")] = None,
    events: Annotated[
        bool, typer.Option("--events", help="The files hold events, from `inspect --json` or `watch --json`.")
    ] = False,
    method: Method = None,
    model: Model = None,
    assignments: Assignments = None,
) -> None:
    """List the welds and metal loss of one run of flux leakage, as CSV.

    --set is as for `inspect mfl`. What could not be judged is listed too.
    """
    from inspectd import plugins
    from inspectd.daemon import logs
    from inspectd.daemon.console import spreadsheet
    from inspectd.daemon.offline import Batch
    from inspectd.pipelines.mfl.feature_list import COLUMNS, UNREAD, rows

    logs.configure()
    if out and any(out.resolve() == path.resolve() for path in paths):
        raise InspectdError(f"--out {out}: this is the run itself; name another file")
    keys = table(assignments, type="mfl", method=method, model=model)
    if not isinstance(driver := keys.pop("driver", {}), dict):
        raise SettingsError("--set driver: expected driver.KEY=VALUE")
    settings = cast("MflSettings", plugins.pipeline_settings(keys, where=""))
    stream = _stored(paths) if events else Batch(keys, paths, driver=driver, sequence=True).events()
    unread = []
    with closing(stream), out.open("wb") if out else nullcontext(sys.stdout.buffer) as file:
        file.write((spreadsheet.BOM if out else b"") + spreadsheet.lines([COLUMNS]))
        for row in rows(stream, settings):
            file.write(spreadsheet.lines([map(row.get, COLUMNS)]))
            unread += [row] * (row["feature"] == UNREAD)
    if unread:
        first = f"{unread[0]['source']}: {unread[0]['note']}"
        raise InspectdError(
            f"the list is not whole: {len(unread)} of its parts could not be read, as {first}"
        )


def _stored(paths: list[Path]) -> Generator["Event"]:
    import msgspec

    from inspectd.events import Heartbeat, Status, decode

    stations = set()
    for path in paths:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                try:
                    event = decode(line) if line.strip() else None
                except msgspec.DecodeError as error:
                    raise InspectdError(f"{path}, line {number}: not an event ({error})") from None
                if event is None or isinstance(event, Heartbeat | Status):
                    continue
                stations.add(event.station)
                if len(stations) > 1:
                    raise InspectdError(
                        f"{path}: expected one station's events, got {', '.join(sorted(stations))}"
                    )
                yield event
