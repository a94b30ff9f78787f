"""Which model a user means by `--from` or `--against`: a file, the shipped one, or a station's."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspectd import client, config, plugins
from inspectd.errors import DaemonUnreachable, InspectdError, SettingsError
from inspectd.pipeline import PipelineSettings
from inspectd.pipelines.inference.runner import ModelError
from inspectd.settings import choices, parse

if TYPE_CHECKING:
    from inspectd.pipelines.training.loop import TrainingSettings

SHIPPED = "shipped"
USERS_OWN = "onnx"


def training(pipeline: str, keys: dict[str, Any], start: str | None, station: str | None) -> TrainingSettings:
    """The trainer's settings. With a model to `start` from, its defaults are those of fine-tuning."""
    try:
        trainer: type[TrainingSettings] = plugins.find("trainers", pipeline)
    except ModuleNotFoundError as error:
        raise InspectdError(f"training needs {error.name}: pip install 'inspectd[train]'") from None
    if start is None:
        if station:
            raise InspectdError("--station needs --from, with a configuration file")
        return parse(trainer, keys)
    running = _meant(pipeline, start, station)
    # What steers both, such as the method, is to be as on the station.
    shared = set(trainer.__struct_fields__) - {"device", "threads"}
    keys = {key: value for key, value in running.items() if key in shared} | keys
    settings = parse(trainer, keys)
    shipped = settings.shipped()
    return parse(trainer, {**settings.fine_tuning(), **keys, "start": running.get("model", shipped)})


def compared(
    pipeline: str, keys: dict[str, Any], model: Path | None, against: str | None, station: str | None
) -> list[PipelineSettings]:
    """The settings to score, and any to compare them with. The old model keeps its own threshold."""
    own = {"type": pipeline} | ({"model": model} if model else {})
    if against is None:
        if station:
            raise InspectdError("--station needs --against, with a configuration file")
        return [plugins.pipeline_settings(keys | own, where="")]
    old = _meant(pipeline, against, station)

    def setup(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in keys.items() if key not in ("model", "threshold")}

    # A model that was trained elsewhere has no threshold of its own, unless a station gives it one.
    shared = keys if pipeline == USERS_OWN and not against.endswith(".toml") else setup(keys)
    return [plugins.pipeline_settings(t, where="") for t in (setup(old) | keys | own, shared | old)]


def _meant(pipeline: str, source: str, station: str | None) -> dict[str, Any]:
    """The `pipeline` table that runs that model. It has no `model` key for the shipped one."""
    path = Path(source).expanduser().absolute()
    if source == SHIPPED and pipeline == USERS_OWN:
        raise ModelError(f"no model ships for `{pipeline}`; name an ONNX file or a configuration file")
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

    settings = plugins.pipeline_settings(tables[station], path.parent, f"stations.{station}.pipeline")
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
