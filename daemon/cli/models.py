"""Which model a user means by `--from` or `--against`: a file, the shipped one, or a station's."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from inspectd import client, config
from inspectd.errors import DaemonUnreachable, InspectdError, SettingsError
from inspectd.pipelines.inference.runner import ModelError
from inspectd.plugins import pipeline_settings
from inspectd.settings import choices

SHIPPED = "shipped"


def meant(pipeline: str, source: str, station: str | None) -> dict[str, Any]:
    """The `pipeline` table that runs that model. It has no `model` key for the shipped one."""
    path = Path(source).expanduser().absolute()
    if source != SHIPPED and not path.is_file():
        raise ModelError(f"{source}: expected an ONNX file, a configuration file, or `{SHIPPED}`")
    if path.suffix == ".toml":
        return _of_station(pipeline, path, station)
    if station:
        raise SettingsError(f"--station needs a configuration file, and `{source}` is none")
    return {"type": pipeline} if source == SHIPPED else {"type": pipeline, "model": path}


def _of_station(pipeline: str, path: Path, station: str | None) -> dict[str, Any]:
    tables = {
        name: table["pipeline"]
        for name, table in config.read(path, "stations").stations.items()
        if isinstance(table, dict) and isinstance(table.get("pipeline"), dict)
        if table["pipeline"].get("type") == pipeline
    }
    if not tables:
        raise SettingsError(f"{path}: no station runs `{pipeline}`")
    if station is None:
        station = next(iter(tables))
        if any(table != tables[station] for table in tables.values()):
            raise SettingsError(
                f"{path}: its `{pipeline}` stations differ; give --station, {choices('', tables)}"
            )
    if station not in tables:
        raise SettingsError(f"{path}: no station `{station}` runs `{pipeline}`; {choices(station, tables)}")

    settings = pipeline_settings(tables[station], path.parent, f"stations.{station}.pipeline")
    with suppress(DaemonUnreachable):
        live = client.status(path).stations.get(station)
        if live and live.model and live.model != (configured := settings.load().model):
            raise InspectdError(
                f"{station} runs {live.model}, but {path} now gives it {configured}; "
                "reload the daemon, or name the model's file"
            )
    # A path in the table starts at the configuration file.
    values = ((key, written, getattr(settings, key, None)) for key, written in tables[station].items())
    return {key: value if isinstance(value, Path) else written for key, written, value in values}
