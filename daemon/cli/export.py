"""The command that turns the console's reviews into a data set."""

from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.operate import SERVICE_CONFIG, Config


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder for the data set.")],
    config: Config = SERVICE_CONFIG,
    station: Annotated[list[str] | None, typer.Option(help="Only this station. May be repeated.")] = None,
    pipeline: Annotated[str | None, typer.Option(help="Only the stations of this pipeline.")] = None,
    test_share: Annotated[float, typer.Option(min=0, max=1, help="The share of groups to hold back.")] = 0.2,
    reach: Annotated[
        int, typer.Option(min=0, help="How many frames apart one defect may show; 0 for unrelated pictures.")
    ] = 5,
    assume_complete: Annotated[
        bool,
        typer.Option(
            "--assume-complete", help="Also take frames that nobody has checked for missed defects."
        ),
    ] = False,
) -> None:
    """Write the reviewed frames as a data set for train and evaluate."""
    from inspectd.config import read
    from inspectd.daemon.console.export import export

    done = export(
        (config if config.is_dir() else read(config, "state_dir").state_dir).absolute(),
        folder,
        stations=station or (),
        pipeline=pipeline,
        test_share=test_share,
        reach=reach,
        assume_complete=assume_complete,
    )
    labels = ", ".join(f"{count} {label}" for label, count in done.labels.most_common())
    typer.echo(f"Wrote a data set for {done.pipeline} to {folder}")
    typer.echo(f"  frames    {done.splits.total()}, of which {done.clean} have nothing on them")
    typer.echo(f"  boxes     {labels or 'none'}")
    typer.echo(f"  groups    {done.groups}")
    typer.echo(f"  split     {done.splits['train']} train, {done.splits['test']} test")
    for why, count in done.left_out.items():
        typer.secho(f"  left out  {count}, because {why}", fg="yellow")
    if 0 < test_share < 1 and len(done.splits) < 2:
        typer.secho(
            "Too few groups to fill both splits. Review more, give --reach 0 if the pictures are unrelated,"
            " or give --test-share 0 to train on all.",
            fg="yellow",
        )
