"""CURVE key files, in ZeroMQ's certificate format."""

from pathlib import Path

import zmq.auth

from inspectd.errors import SettingsError


def public_key(path: Path) -> bytes:
    return _load(path)[0]


def key_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None:
        raise SettingsError(f"{path} holds no secret key; expected the `.key_secret` file")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        return zmq.auth.load_certificate(path)
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read the key {path}: {error}") from None
