"""Loads GenTL producers, lists their cameras, and opens one."""

import ctypes
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspectd.drivers.genicam.nodes import VENDOR_ERRORS, Nodes, vendor_errors
from inspectd.errors import SettingsError, SourceError

with warnings.catch_warnings():  # harvesters replaces the process's warning filters as it is imported.
    from harvesters.core import Harvester
    from harvesters.util.pfnc import dict_by_ints

SEARCH_PATH = "GENICAM_GENTL64_PATH"


@dataclass(frozen=True, slots=True)
class Device:
    """A camera that a producer lists. It can be opened only within `devices`."""

    producer: Path
    library: ctypes.CDLL
    harvester: Any
    info: Any

    def __getitem__(self, key: str) -> str:
        """A property such as `serial_number`, or "" where the producer does not tell it."""
        return str(self.info.property_dict.get(key) or "")

    def __str__(self) -> str:
        return f"{self['vendor']} {self['model']}, serial {self['serial_number']}"


@contextmanager
def devices(producer: Path | None) -> Iterator[list[Device]]:
    """The cameras of this producer, or of all those on the search path."""
    with ExitStack() as stack:
        found: list[Device] = []
        broken = []
        for path in _producers(producer):
            try:
                library = ctypes.CDLL(str(path))
                library.GCInitLib  # noqa: B018
            except (OSError, AttributeError) as error:
                broken.append(f"cannot load the GenTL producer {path}: {error}")
                continue
            harvester = stack.enter_context(Harvester())
            harvester.add_file(str(path))
            with vendor_errors(f"{path} cannot list its cameras"):
                harvester.update()
            found += [Device(path, library, harvester, info) for info in harvester.device_info_list]
        if broken and not found:
            raise SettingsError("; ".join(broken))
        yield found


def choose(found: list[Device], serial: str | None) -> Device:
    """Never guesses between cameras. One that several producers list is taken from the first."""
    by_serial = {device["serial_number"] or device["id_"]: device for device in reversed(found)}
    listing = "; ".join(sorted(map(str, by_serial.values())))
    if not found:
        raise SourceError("no GenICam camera was found; check its cable, its power and the producer")
    if serial is None:
        if len(by_serial) > 1:
            raise SettingsError(f"serial: this key is required to choose among: {listing}")
        return found[0]
    if serial not in by_serial:
        raise SourceError(f"no camera has the serial {serial}; found: {listing}")
    return by_serial[serial]


@contextmanager
def opened(device: Device) -> Iterator[Any]:
    """harvesters' `ImageAcquirer` for the device."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        with vendor_errors(f"cannot open {device}, which another program may hold"):
            acquirer = device.harvester.create(device.info)
    finally:
        # `create` installs a handler that destroys the camera under whoever is reading it.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
    try:
        yield acquirer
    finally:
        # On an unplugged camera the first of these raises half-way, and the second finishes the job.
        for release in (acquirer.stop, acquirer.destroy):
            with suppress(*VENDOR_ERRORS):
                release()


def pixel_format_name(nodes: Nodes) -> str:
    """The standard's name for the camera's format, which its vendor may spell otherwise."""
    code = nodes.code("PixelFormat")
    return str(dict_by_ints.get(code) or nodes.get("PixelFormat"))


def _producers(producer: Path | None) -> list[Path]:
    if producer is not None:
        if not producer.is_file():
            raise SettingsError(f"producer: there is no file {producer}")
        return [producer.absolute()]
    folders = filter(None, os.environ.get(SEARCH_PATH, "").split(os.pathsep))
    paths = [path.resolve() for folder in folders for path in sorted(Path(folder).glob("*.cti"))]
    if not paths:
        raise SettingsError(
            f"producer: name the .cti file of the camera's vendor, or put its folder in {SEARCH_PATH}"
        )
    return list(dict.fromkeys(paths))
