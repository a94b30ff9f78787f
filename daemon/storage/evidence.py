"""The evidence folder. Its sub-folders are numbered as they arrive, so the wall clock plays no part."""

import os
import shutil
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

from inspectd.daemon.messages import Staged
from inspectd.daemon.storage.folders import EVIDENCE, FRAME_FOLDER, KEPT, staging_folder
from inspectd.errors import InspectdError
from inspectd.events import Defect, FrameRef

# Each folder counts as at least this much, which bounds their number as well as their size.
LEAST_BYTES = 64 * 1024
REVIEWED = "reviewed"
"""An empty file in a folder that is never pruned. It holds with the console off, and with no database."""


class EvidenceStore:
    """`count` and `bytes_used` are of what may be pruned, so reviews never crowd out new evidence."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._root = state_dir / EVIDENCE
        found = [*self._root.iterdir(), *(self._root / KEPT).glob("*")]
        found = sorted((path for path in found if FRAME_FOLDER.fullmatch(path.name)), key=_number)
        self._newest = _number(found[-1]) if found else 0
        self._sizes: OrderedDict[str, int] = OrderedDict()
        self.bytes_reviewed = 0
        for path in filter(Path.is_dir, found):
            if (path / REVIEWED).exists():
                self.bytes_reviewed += _size(path)
            else:
                self._sizes[str(path.relative_to(self._root))] = _size(path)
        self.bytes_used = sum(self._sizes.values())

    @property
    def count(self) -> int:
        return len(self._sizes)

    def adopt(self, defects: Sequence[Defect]) -> bool:
        """Move one frame's files out of staging, and point its defects at them. False if that fails."""
        first = defects[0]
        name = self._move(first.station, Path(first.evidence["raw"]).parent.name, first.frame, "")
        for defect in defects:
            files = defect.evidence.items() if name else ()
            defect.evidence = {key: f"{EVIDENCE}/{name}/{Path(path).name}" for key, path in files}
        return name is not None

    def adopt_kept(self, station: str, staged: Staged) -> str | None:
        """Move a kept frame out of staging. Returns the name of its folder."""
        assert staged.folder
        return self._move(station, staged.folder, staged.frame, f"{KEPT}/")

    def protect(self, folder: str) -> None:
        """Exempt a folder from pruning. The pruner's own thread calls this, so the two cannot race."""
        if folder in self._sizes:
            try:
                (self._root / folder / REVIEWED).touch()
            except OSError as error:
                raise InspectdError(f"cannot protect the evidence {folder}: {error.strerror}") from None
            size = self._sizes.pop(folder)
            self.bytes_used -= size
            self.bytes_reviewed += size

    def discard_staged(self, station: str) -> None:
        shutil.rmtree(staging_folder(self._state_dir, station), ignore_errors=True)

    def delete_oldest(self) -> None:
        name, size = self._sizes.popitem(last=False)
        shutil.rmtree(self._root / name, ignore_errors=True)
        self.bytes_used -= size

    def _move(self, station: str, folder: str, frame: FrameRef, parent: str) -> str | None:
        staged = staging_folder(self._state_dir, station) / folder
        # The frame is part of the name, so that no name returns after the folder was emptied by hand.
        name = f"{self._newest + 1:09d}-{station}-{frame.acquisition}-{frame.id}"
        try:
            size = _size(staged)
            if parent:
                (self._root / parent).mkdir(exist_ok=True)
            staged.rename(self._root / parent / name)
        except OSError:
            shutil.rmtree(staged, ignore_errors=True)
            return None
        self._newest += 1
        self._sizes[parent + name] = size
        self.bytes_used += size
        return name


def _number(folder: Path) -> int:
    return int(folder.name.partition("-")[0])


def _size(folder: Path) -> int:
    with os.scandir(folder) as files:
        return max(sum(file.stat().st_size for file in files), LEAST_BYTES)
