"""The whole configuration, with each station's driver and pipeline checked by its own settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from inspectd import plugins
from inspectd.config import ConfigFile, Megabytes, read
from inspectd.driver import DriverSettings
from inspectd.errors import SettingsError
from inspectd.pipeline import PipelineSettings
from inspectd.settings import Settings, parse

MOST_STATIONS = 64
Seconds = Annotated[float, Meta(ge=0.5, le=86400)]


class StationSettings(Settings, frozen=True, kw_only=True):
    driver: dict[str, Any]
    """The source of frames: its `type`, and that driver's keys."""
    pipeline: dict[str, Any]
    """The inspection: its `type`, and that pipeline's keys."""
    queue_mb: Megabytes = 512
    """How much may wait for the pipeline. Past it, a live source loses its oldest frame."""
    frame_timeout_s: Seconds | None = None
    """How long the pipeline may take over a frame. By default 10 s for a live source, 120 s for files."""
    stall_timeout_s: Seconds | None = None
    """How long the driver may hang before a restart. By default 3 s for a live source, 120 s for files."""
    keep_every: Annotated[int, Meta(ge=0)] = 0
    """Keep every Nth frame for review, whatever its verdict. With 1 all are kept, and with 0 none."""

    def frame_limit_s(self, live: bool) -> float:
        return self.frame_timeout_s or (10 if live else 120)

    def stall_limit_s(self, live: bool) -> float:
        return self.stall_timeout_s or (3 if live else 120)


@dataclass(frozen=True, slots=True)
class StationConfig:
    name: str
    base: Path
    settings: StationSettings
    driver: DriverSettings
    pipeline: PipelineSettings

    @property
    def driver_type(self) -> str:
        return str(self.settings.driver["type"])

    @property
    def pipeline_type(self) -> str:
        return str(self.settings.pipeline["type"])


@dataclass(frozen=True, slots=True)
class Config:
    file: ConfigFile
    stations: dict[str, StationConfig]


def load(path: Path) -> Config:
    file = read(path)
    try:
        return resolve(file, path.absolute().parent)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def resolve(file: ConfigFile, base: Path) -> Config:
    if not 1 <= len(file.stations) <= MOST_STATIONS:
        raise SettingsError(f"stations: expected 1 to {MOST_STATIONS} tables such as `[stations.left-rail]`")
    stations = {}
    for name, table in file.stations.items():
        # The name is part of a topic, where a dot ends it, and of a path.
        if not (name.isprintable() and 0 < len(name.encode()) <= 100) or {".", "/"} & set(name):
            raise SettingsError(
                f"stations: expected a name of 1 to 100 bytes with no `.` or `/`, got {name!r}"
            )
        stations[name] = station(name, parse(StationSettings, table, where=f"stations.{name}"), base)
    return Config(file, stations)


def station(name: str, settings: StationSettings, base: Path) -> StationConfig:
    return StationConfig(
        name,
        base,
        settings,
        plugins.driver_settings(settings.driver, base, f"stations.{name}.driver"),
        plugins.pipeline_settings(settings.pipeline, base, f"stations.{name}.pipeline"),
    )
