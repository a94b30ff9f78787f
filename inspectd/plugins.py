"""Finds drivers and pipelines by name, through entry points, so that any package can add one."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from inspectd.driver import DriverSettings
from inspectd.errors import SettingsError
from inspectd.pipeline import PipelineSettings
from inspectd.settings import choices, parse


def names(group: str) -> list[str]:
    return sorted(entry_points(group=f"inspectd.{group}").names)


def find(group: str, name: str) -> Any:
    """What the entry point `name` in `inspectd.<group>` stands for."""
    for entry in entry_points(group=f"inspectd.{group}", name=name):
        return entry.load()
    raise SettingsError(f"`{name}` is not among the {group}; {choices(name, names(group))}")


def driver_settings(table: Mapping[str, Any], base: Path = Path(), where: str = "driver") -> DriverSettings:
    settings: DriverSettings = _settings("drivers", table, base, where)
    return settings


def pipeline_settings(
    table: Mapping[str, Any], base: Path = Path(), where: str = "pipeline"
) -> PipelineSettings:
    settings: PipelineSettings = _settings("pipelines", table, base, where)
    return settings


def _settings(group: str, table: Mapping[str, Any], base: Path, where: str) -> Any:
    keys = dict(table)
    at = f"{where}.type: " if where else ""
    if "type" not in keys:
        raise SettingsError(f"{at}this key is required; {choices('', names(group))}")
    try:
        kind = find(group, str(keys.pop("type")))
    except SettingsError as error:
        raise SettingsError(f"{at}{error}") from None
    return parse(kind, keys, base=base, where=where)
