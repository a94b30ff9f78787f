"""The configuration file, as far as it can be read without loading drivers and pipelines."""

import ipaddress
import tomllib
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from inspectd.errors import SettingsError
from inspectd.settings import Settings, parse

Megabytes = Annotated[int, Meta(ge=1)]
MB = 2**20


def host_and_port(bind: str) -> tuple[str, int]:
    host, _, port = bind.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise ValueError(f"expected `bind` to be such as `127.0.0.1:9477`, got `{bind}`")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class EventsSettings(Settings, frozen=True, kw_only=True):
    bind: str = "tcp://127.0.0.1:5555"
    """Where events are published (ZeroMQ PUB)."""
    replay_bind: str = "tcp://127.0.0.1:5556"
    """Where subscribers ask for what they missed (ZeroMQ ROUTER)."""
    secret_key: Path | None = None
    """The daemon's `.key_secret` file from `inspectd keys`. It turns CURVE on for both sockets."""
    client_keys: Path | None = None
    """The folder of `.key` files of the subscribers that may connect."""

    def __post_init__(self) -> None:
        for key, address in (("bind", self.bind), ("replay_bind", self.replay_bind)):
            if not address.startswith(("tcp://", "ipc://")):
                raise ValueError(f"expected `{key}` to be such as `tcp://127.0.0.1:5555`, got `{address}`")
        if (self.secret_key is None) != (self.client_keys is None):
            raise ValueError("expected both `secret_key` and `client_keys`, or neither")


class MetricsSettings(Settings, frozen=True, kw_only=True):
    bind: str = "127.0.0.1:9477"
    """Where `/metrics` and `/healthz` are served."""

    def __post_init__(self) -> None:
        host_and_port(self.bind)


class ConsoleSettings(Settings, frozen=True, kw_only=True):
    """The web console is off unless this table is there."""

    bind: str = "127.0.0.1:8477"
    """Where the console is served. Anywhere but on loopback, it needs a `token`."""
    token: Annotated[str, Meta(min_length=16, max_length=256, pattern="^[!-~]*$")] | None = None
    """The secret that opens it: 16 or more ASCII characters, such as from `openssl rand -hex 16`."""
    hosts: list[str] = []
    """Names that it answers to beside its addresses and this host's name, such as a proxy's."""

    def __post_init__(self) -> None:
        if self.token is None and (self.hosts or not is_loopback(host_and_port(self.bind)[0])):
            raise ValueError("expected a `token`, since other hosts can reach it; try `openssl rand -hex 16`")
        host_and_port(self.bind)
        if wrong := [host for host in self.hosts if {":", "/"} & set(host)]:
            raise ValueError(f"expected `hosts` to be bare names such as `line-3.example`, got `{wrong[0]}`")


class StorageSettings(Settings, frozen=True, kw_only=True):
    journal_mb: Megabytes = 4096
    """The journal's quota. Old passes are deleted first, and defects last."""
    evidence_mb: Annotated[int, Meta(ge=0)] = 20480
    """The quota for evidence, of which the oldest is deleted first. With 0, no new evidence is kept."""
    reserve_mb: Megabytes = 64
    """Disk space held back for the journal. No evidence is written with under twice this much free."""


class ConfigFile(Settings, frozen=True, kw_only=True):
    state_dir: Path = Path("state")
    """The folder of the journal, the evidence and the control socket."""
    events: EventsSettings = EventsSettings()
    metrics: MetricsSettings = MetricsSettings()
    console: ConsoleSettings | None = None
    storage: StorageSettings = StorageSettings()
    stations: dict[str, Any] = {}


def read(path: Path, *only: str) -> ConfigFile:
    """With `only`, just those top-level keys: a mistake elsewhere does not cut off a running daemon."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        return from_table({k: v for k, v in table.items() if k in only or not only}, path.absolute().parent)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: TOML files are UTF-8, and this one is not; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise SettingsError(f"{path}: {error}") from None


def from_table(table: dict[str, Any], base: Path) -> ConfigFile:
    file = parse(ConfigFile, table, base=base)
    return replace(file, state_dir=base / file.state_dir)
