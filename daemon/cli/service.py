"""The commands that run the daemon, check its configuration, and make its keys."""

from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.options import ConfigArgument
from inspectd.errors import InspectdError


def run(config: ConfigArgument) -> None:
    """Run the daemon until its sources end or it is told to stop."""
    import asyncio
    import gc
    import signal

    import structlog

    from inspectd.daemon import logs

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the daemon is there to reload
    logs.configure()

    from inspectd.daemon.config import load
    from inspectd.daemon.supervisor.daemon import Daemon

    try:
        daemon = Daemon(load(config), config.absolute())
        gc.freeze()  # A full collection of all that was imported would hold up events.
        asyncio.run(daemon.run())
    except InspectdError as error:
        structlog.get_logger().error(str(error))
        raise typer.Exit(1) from None


def check(config: ConfigArgument) -> None:
    """Check a configuration: load each model and open each source."""
    import asyncio

    from inspectd.daemon import logs
    from inspectd.daemon.config import load
    from inspectd.daemon.messages import Ended, Loaded, Opened
    from inspectd.daemon.servers.events import curve_keys
    from inspectd.daemon.supervisor.process import rehearse

    logs.configure()
    loaded = load(config)
    curve_keys(loaded.file.events)
    failed = []
    for name, station in loaded.stations.items():
        typer.secho(name, bold=True)
        for message in asyncio.run(rehearse(station, open_source=True)):
            match message:
                case Loaded(model=model, provider=provider, fallback=fallback):
                    runs = "no model" if provider == "none" else f"model {model} on {provider}"
                    typer.echo(f"  pipeline  {station.pipeline_type}, {runs}")
                    if fallback:
                        typer.secho(f"  warning   {fallback}", fg="yellow")
                case Opened(description=description):
                    typer.echo(f"  source    {logs.redact(description)}")
                case Ended(cause=cause, detail=detail) if cause != "finished":
                    typer.secho(f"  error     {detail}", fg="red")
                    failed.append(name)
    if failed:
        raise InspectdError(f"{config}: not ready: {', '.join(failed)}")
    typer.secho(f"{config} is ready to run", fg="green")


def keys(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="Writes NAME.key and NAME.key_secret.")],
) -> None:
    """Make a CURVE key pair, for the daemon or for a subscriber."""
    import os

    import zmq.auth

    public, secret = Path(f"{name}.key"), Path(f"{name}.key_secret")
    for path in (public, secret):
        if path.exists():
            raise InspectdError(f"{path} exists, and is left as it is")
    name.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
    zmq.auth.create_certificates(name.parent, name.name)
    typer.echo(f"Wrote {public}, to hand out, and {secret}, to keep.")
