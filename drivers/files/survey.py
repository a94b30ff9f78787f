"""A first look at the path, which changes nothing: is there something to read, and how much?"""

import os
import time
from pathlib import Path

from inspectd.driver import Opening
from inspectd.drivers.files import formats
from inspectd.drivers.files.folder import printable, stamp_of, walk
from inspectd.drivers.files.picture import Refused
from inspectd.drivers.files.stack import ReadSettings
from inspectd.errors import SourceError

_COUNTING_S = 0.5  # A total is for a progress bar, and not worth a longer wait.


def survey(root: str, settings: ReadSettings, watch: bool, opening: Opening) -> int | None:
    """The number of frames, where it is quickly known. Raises SourceError when there can be none."""
    resuming = opening.cursor is not None or opening.skip_next
    try:
        if Path(root).is_dir():
            os.scandir(root).close()
            return None if watch else _count(root, settings, resuming, opening.runs)
        Path(root).stat()
        if watch:
            raise Refused("`watch` needs a folder")
        if stamp_of(root) is None:
            raise Refused("this is a pipe or a device, not a file")
        _check_format(root, opening.runs)
        return None if resuming or opening.runs else formats.length(Path(root), settings)
    except (OSError, Refused) as error:
        raise SourceError(printable(f"{root}: {getattr(error, 'strerror', error)}")) from None


def _check_format(path: str, runs: bool) -> None:
    try:
        formats.reader(Path(path))
    except Refused as error:
        if error.reason == "unsupported":
            raise
    if not runs and not formats.holds_images(path):
        raise Refused("this is not an image, nor an InfReC export with its `y/x` header row")


def _count(root: str, settings: ReadSettings, resuming: bool, runs: bool) -> int | None:
    total, found, deadline = 0, False, time.monotonic() + _COUNTING_S
    for path in walk(root):
        if stamp_of(path) and formats.holds_images(path, runs):
            if resuming or runs or (found and time.monotonic() > deadline):
                return None
            if (length := formats.length(Path(path), settings)) is None:
                return None
            total, found = total + length, True
    if not found and not resuming:
        raise Refused("there is no image, stack or video in this folder")
    return total
