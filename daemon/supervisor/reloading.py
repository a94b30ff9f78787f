"""Decides what a reload changes, and refuses one that would stop a working line."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import json, structs

from inspectd.daemon.config import Config, StationConfig, load
from inspectd.daemon.messages import Ended
from inspectd.daemon.supervisor.process import rehearse
from inspectd.errors import SettingsError

LIVE_KEYS = ("storage", "stations")


def fingerprint(config: StationConfig) -> bytes:
    """A station's settings, and the pipeline's files: a model that was replaced in place is a change."""
    stamps = []
    for value in structs.astuple(config.pipeline):
        if isinstance(value, Path):
            with suppress(OSError):  # the station says what is wrong with it
                stamps.append(((stat := value.stat()).st_mtime_ns, stat.st_size))
    return json.encode([config.settings, stamps])


async def prepare(path: Path, old: Config, fingerprints: Mapping[str, bytes]) -> tuple[Config, list[str]]:
    """The new configuration, and the stations that are new or changed. Their models are known to load."""
    new = await asyncio.to_thread(load, path)
    for key in new.file.__struct_fields__:
        if key not in LIVE_KEYS and getattr(new.file, key) != getattr(old.file, key):
            raise SettingsError(f"`{key}` changes only with a restart of the daemon")
    changed = [name for name, config in new.stations.items() if fingerprint(config) != fingerprints.get(name)]
    for name in changed:
        *_, ended = await rehearse(new.stations[name], open_source=False)
        if isinstance(ended, Ended) and ended.cause != "finished":
            raise SettingsError(f"stations.{name}: {ended.detail}")
    return new, changed
