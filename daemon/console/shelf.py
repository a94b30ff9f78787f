"""Reads the evidence folders. The API knows each frame by the name of its folder."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from inspectd.daemon.storage.folders import EVIDENCE, FRAME_FOLDER, KEPT
from inspectd.daemon.storage.sheet import RAW, SHEET, Sheet
from inspectd.errors import InspectdError
from inspectd.events import Defect


class Missing(InspectdError):
    """What was asked for does not exist, or no longer does."""


def folder_name(defect: Defect) -> str | None:
    return Path(defect.evidence["raw"]).parent.name if defect.evidence else None


class Shelf:
    def __init__(self, state_dir: Path) -> None:
        self.root = state_dir / EVIDENCE

    def find(self, name: str | None) -> Path | None:
        if name and name.isprintable() and len(name.encode()) < 256 and FRAME_FOLDER.fullmatch(name):
            for folder in (self.root / name, self.root / KEPT / name):
                if (folder / RAW).is_file():
                    return folder
        return None

    def require(self, name: str) -> Path:
        if folder := self.find(name):
            return folder
        raise Missing(f"there is no frame `{name}`; it may have been pruned")

    def kept(self) -> list[str]:
        try:
            return os.listdir(self.root / KEPT)  # noqa: PTH208  (paths cost five times as much)
        except FileNotFoundError:
            return []


def read_sheet(folder: Path) -> Sheet | None:
    """None for evidence from before there were sheets, or one that a power cut left empty."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / SHEET).read_bytes(), type=Sheet)
    return None


def flush(folder: Path) -> None:
    """Evidence is written without waiting for the disk, but a review must not outlast its pixels."""
    for path in (*folder.iterdir(), folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
