"""The `inspectd` command. Each command imports what it needs as it runs, which keeps `--help` quick."""

import os
import sys
from typing import Annotated

import typer

from inspectd.daemon.cli import (
    cameras,
    demo,
    export,
    features,
    inspect,
    learning,
    operate,
    service,
    teach,
    watch,
)
from inspectd.errors import InspectdError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    service.run,
    service.check,
    cameras.cameras,
    cameras.calibrate,
    inspect.inspect,
    features.features,
    watch.watch,
    operate.status,
    operate.trigger,
    operate.reset,
    service.keys,
    teach.teach,
    export.export,
    learning.simulate,
    learning.train,
    learning.evaluate,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"inspectd {version('inspectd')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Inspects camera frames on line, and accounts for every one."""


def main() -> None:
    # NumPy's BLAS threads spin between the small products that pipelines make.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (InspectdError, OSError) as error:
        from inspectd.daemon.logs import redact

        typer.echo(f"error: {redact(str(error))}", err=True)
        sys.exit(1)
