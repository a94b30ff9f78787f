"""The evidence folder. Its sub-folders are numbered as they arrive, so the wall clock plays no part."""

import os
import re
import shutil
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

from inspectd.daemon.storage.folders import EVIDENCE, staging_folder
from inspectd.events import Defect

# Each folder counts as at least this much, which bounds their number as well as their size.
LEAST_BYTES = 64 * 1024
_OURS = re.compile(r"\d{9,}-.+-\d+-\d+")


class EvidenceStore:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._root = state_dir / EVIDENCE
        found = [path for path in self._root.iterdir() if _OURS.fullmatch(path.name)]
        found.sort(key=_number)
        self._sizes = OrderedDict((path.name, _size(path)) for path in found if path.is_dir())
        self._newest = _number(found[-1]) if found else 0
        self.bytes_used = sum(self._sizes.values())

    @property
    def count(self) -> int:
        return len(self._sizes)

    def adopt(self, defects: Sequence[Defect]) -> bool:
        """Move one frame's files out of staging, and point its defects at them. False if that fails."""
        first = defects[0]
        staged = staging_folder(self._state_dir, first.station) / Path(first.evidence["raw"]).parent
        # The frame is part of the name, so that no name returns after the folder was emptied by hand.
        name = f"{self._newest + 1:09d}-{first.station}-{first.frame.acquisition}-{first.frame.id}"
        try:
            size = _size(staged)
            staged.rename(self._root / name)
        except OSError:
            shutil.rmtree(staged, ignore_errors=True)
            for defect in defects:
                defect.evidence = {}
            return False
        self._newest += 1
        self._sizes[name] = size
        self.bytes_used += size
        for defect in defects:
            defect.evidence = {k: f"{EVIDENCE}/{name}/{Path(v).name}" for k, v in defect.evidence.items()}
        return True

    def discard_staged(self, station: str) -> None:
        shutil.rmtree(staging_folder(self._state_dir, station), ignore_errors=True)

    def delete_oldest(self) -> None:
        name, size = self._sizes.popitem(last=False)
        shutil.rmtree(self._root / name, ignore_errors=True)
        self.bytes_used -= size


def _number(folder: Path) -> int:
    return int(folder.name.partition("-")[0])


def _size(folder: Path) -> int:
    with os.scandir(folder) as files:
        return max(sum(file.stat().st_size for file in files), LEAST_BYTES)
