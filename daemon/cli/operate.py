"""The commands that talk to a running daemon."""

from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.options import AsJson
from inspectd.errors import InspectdError, NotRunning

SERVICE_CONFIG = Path("/etc/inspectd/inspectd.toml")
EXIT_CODES = {"pass": 0, "fail": 3, "not_inspectable": 4, "gap": 5}


def _existing(config: Path) -> Path:
    if config == SERVICE_CONFIG and not config.exists():
        raise InspectdError(f"name the daemon's configuration with --config; there is no {config}")
    return config


Config = Annotated[
    Path,
    typer.Option(
        envvar="INSPECTD_CONFIG", callback=_existing, help="The daemon's configuration, or state folder."
    ),
]
Station = Annotated[str, typer.Argument(metavar="STATION", help="The station's name.")]


def status(config: Config = SERVICE_CONFIG, as_json: AsJson = False) -> None:
    """Show each station of the running daemon."""
    from rich.console import Console

    from inspectd import client
    from inspectd.daemon.cli import views
    from inspectd.events import encode

    now = client.status(config)
    if as_json:
        typer.echo(encode(now))
    else:
        Console(width=200).print(views.stations(now))  # wrapped lines are better than shortened numbers


def trigger(
    station: Station,
    tag: Annotated[str | None, typer.Option(help="The part's serial number, for its events.")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Print the part's result, or its gap, as JSON.")
    ] = False,
    verdict_code: Annotated[
        bool,
        typer.Option(
            "--exit-code", help="Wait, and exit 0 on pass, 3 on fail, 4 on not_inspectable, 5 on a gap."
        ),
    ] = False,
    timeout: Annotated[float, typer.Option(min=0.1, help="How many seconds to wait.")] = 60,
    config: Config = SERVICE_CONFIG,
) -> None:
    """Take one frame or shot now."""
    from inspectd.client import commands
    from inspectd.events import Gap, encode

    tag = commands.new_tag() if tag is None else tag
    outcome = commands.trigger(config, station, tag, wait=wait or verdict_code, timeout=timeout)
    if outcome is None:
        typer.echo(f"Triggered {station} with the tag {tag}")
        return
    typer.echo(encode(outcome))
    if isinstance(outcome, Gap):
        raise typer.Exit(EXIT_CODES["gap"])
    if verdict_code:
        raise typer.Exit(EXIT_CODES[outcome.verdict])


def reset(station: Station, config: Config = SERVICE_CONFIG) -> None:
    """Start a station's history afresh, as for a new optic, and keep the old one."""
    from inspectd import client

    try:
        old = client.reset(config, station)
    except NotRunning:
        old = _reset_stopped(config, station)
    typer.echo(f"{station} starts a fresh history. The old one is kept in {old}")


def _reset_stopped(path: Path, station: str) -> Path:
    from contextlib import closing

    from inspectd.daemon.config import load
    from inspectd.daemon.messages import Checkpoint
    from inspectd.daemon.storage import folders
    from inspectd.daemon.storage.journal import Journal
    from inspectd.daemon.supervisor.books import start_afresh
    from inspectd.settings import choices

    config = load(path)
    if station not in config.stations:
        raise InspectdError(f"there is no station `{station}`; {choices(station, config.stations)}")
    state_dir = config.file.state_dir
    if not (state_dir / folders.JOURNAL).exists():
        raise InspectdError(f"no daemon has run on {state_dir}, so there is no history to reset")
    blank = Checkpoint(station=station, pipeline=config.stations[station].pipeline_type)
    with folders.locked(state_dir), closing(Journal(state_dir / folders.JOURNAL)) as journal:
        books = next((books for books in journal.checkpoints() if books.key == blank.key), blank)
        old, fresh = start_afresh(books, state_dir, journal.seq)
        journal.append([], [fresh])
    return old
