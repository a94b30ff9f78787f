"""One labelled frame of a data set, whatever the set's layout."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from inspectd import plugins
from inspectd.driver import Opening
from inspectd.errors import InspectdError
from inspectd.events import Box
from inspectd.frame import Frame, Lost

SPLITS = ("train", "validation", "test")


class DatasetError(InspectdError):
    """A data set cannot be read or written as it is."""


@dataclass(frozen=True, slots=True)
class Truth:
    """Something that is known to be in a frame."""

    label: str
    box: Box


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """One labelled file. Samples of one `group` may show the same thing, so no split parts them."""

    path: Path
    truths: Sequence[Truth]
    group: str
    split: str | None

    def frame(self, shots: bool = False) -> Frame:
        found = frames(self.path, shots, most=2)
        if len(found) != 1:
            raise DatasetError(f"{self.path}: expected a file of exactly one frame")
        return found[0]


def frames(path: Path, shots: bool = False, most: int | None = None) -> list[Frame]:
    """Read through the `files` driver, so that training sees what a station sees."""
    found: list[Frame] = []
    settings = plugins.driver_settings({"type": "files", "path": path})
    with closing(settings.open(Opening(shots=shots))) as driver:
        for item in filter(None, driver.frames()):
            if isinstance(item, Lost):
                raise DatasetError(f"{path}: {item.detail or item.reason}")
            found.append(item)
            if len(found) == most:
                break
    return found


def visible_files(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, in order, but for hidden ones and what a Mac adds to an archive."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir():
            yield from visible_files(path)
        elif path.is_file():
            yield path
