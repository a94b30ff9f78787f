"""The commands that talk to a camera directly: `cameras` and `calibrate`."""

from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from inspectd.daemon.cli.options import AsJson, ConfigArgument
from inspectd.errors import SettingsError


class Step(StrEnum):
    dark = "dark"
    flat = "flat"


def cameras(
    producer: Annotated[
        Path | None, typer.Option(help="A .cti file. By default, all those in GENICAM_GENTL64_PATH.")
    ] = None,
    serial: Annotated[str | None, typer.Option(help="Only the camera with this serial number.")] = None,
    nodes: Annotated[bool, typer.Option("--nodes", help="Open the camera and list its nodes.")] = False,
    as_json: AsJson = False,
) -> None:
    """List GenICam cameras, or the nodes of one."""
    import json

    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from inspectd.drivers.genicam import discovery
    from inspectd.drivers.genicam.nodes import Nodes

    with discovery.devices(producer) as found:
        chosen = [discovery.choose(found, serial)] if serial or nodes else found
        if nodes:
            headings = ["node", "value", "allowed"]
            with discovery.opened(chosen[0]) as acquirer:
                rows = [list(row) for row in Nodes(acquirer).table()]
        else:
            headings = ["serial", "vendor", "model", "link", "producer"]
            keys = ["serial_number", "vendor", "model", "tl_type"]
            rows = [[*(device[key] for key in keys), str(device.producer)] for device in chosen]
    if as_json:
        typer.echo(json.dumps([dict(zip(headings, row, strict=True)) for row in rows]))
    elif rows:
        table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        Console().print(table)
    else:
        typer.echo("No GenICam camera was found.")


def calibrate(
    config: ConfigArgument,
    station: Annotated[str, typer.Argument(metavar="STATION", help="A scientific-ccd station.")],
    step: Annotated[
        Step, typer.Argument(help="First dark, with the sensor covered; then flat, evenly lit to about half.")
    ],
    frames: Annotated[int, typer.Option(min=1, max=10_000, help="How many frames to average.")] = 32,
) -> None:
    """Record the dark frame or the flat field of a scientific camera. Stop its station first."""
    from inspectd.daemon.config import load
    from inspectd.drivers.instruments.calibration import Calibration
    from inspectd.drivers.instruments.scientific_ccd import ScientificCcdSettings, conditions, mean_frame
    from inspectd.settings import choices

    stations = load(config).stations
    if station not in stations:
        raise SettingsError(f"there is no station `{station}`; {choices(station, stations)}")
    driver = stations[station].driver
    if not isinstance(driver, ScientificCcdSettings) or driver.calibration is None:
        raise SettingsError(
            f"stations.{station}.driver: expected a scientific-ccd whose `calibration` names a file to write"
        )
    path = driver.calibration
    earlier = Calibration.load(path) if step is Step.flat or path.exists() else None
    with closing(driver.free_running()) as camera:
        now, full_scale = conditions(camera), camera.format.full_scale
        mean = mean_frame(camera, frames)
    if earlier and step is Step.flat:
        earlier.check(now)
        calibration = earlier.with_flat(mean, full_scale)
    else:
        calibration = Calibration.from_dark(mean, now, full_scale)
        if earlier and earlier.conditions == now:
            calibration = replace(calibration, gain=earlier.gain, dead=earlier.dead)
    try:
        calibration.save(path)
    except OSError as error:
        raise SettingsError(f"calibration: {path} cannot be written: {error}") from None
    low, high = calibration.gain.min(), calibration.gain.max()
    flat = "no flat field yet" if low == high == 1 else f"flat-field gains from {low:.2f} to {high:.2f}"
    typer.echo(
        f"Wrote {path}: dark level {calibration.dark.mean():.1f} counts, "
        f"{calibration.hot.sum()} hot and {(calibration.dead & ~calibration.hot).sum()} dead pixels, {flat}."
    )
