"""The command that follows a daemon's events."""

from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.options import AsJson


def watch(
    config: Annotated[
        Path | None, typer.Option(envvar="INSPECTD_CONFIG", help="Take addresses and keys from this file.")
    ] = None,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="SEQ", help="Replay from past this seq.")
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Only topics that start so, such as defect. May be repeated.")
    ] = None,
    as_json: AsJson = False,
    address: Annotated[str, typer.Option(help="Without --config.")] = "tcp://127.0.0.1:5555",
    replay_address: Annotated[str, typer.Option(help="Without --config.")] = "tcp://127.0.0.1:5556",
    server_key: Annotated[Path | None, typer.Option(help="The daemon's .key file, for CURVE.")] = None,
    secret_key: Annotated[Path | None, typer.Option(help="This subscriber's .key_secret file.")] = None,
) -> None:
    """Print events as they happen, each once and in order."""
    from rich.console import Console

    from inspectd.client import EventsLost, Subscriber
    from inspectd.daemon.cli import views
    from inspectd.events import encode

    topics = topic or ()
    subscriber = (
        Subscriber.of(config, topics=topics, after=after)
        if config
        else Subscriber(
            address, replay_address, topics=topics, after=after, server_key=server_key, secret_key=secret_key
        )
    )
    console = Console(soft_wrap=True)
    health = "ok"
    with subscriber:
        while True:
            try:
                event = subscriber.receive(timeout=1)
            except EventsLost as lost:
                typer.secho(str(lost), fg="yellow", err=True)
                continue
            if event is not None:
                typer.echo(encode(event)) if as_json else console.print(views.line(event))
            reported = subscriber.heartbeat.health if subscriber.heartbeat else "ok"
            now = reported if subscriber.alive else "not answering; waiting for it"
            if now != health:
                health = now
                typer.secho(f"daemon: {health}", fg="green" if health == "ok" else "yellow", err=True)
