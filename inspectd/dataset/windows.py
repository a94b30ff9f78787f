"""Windows of one size, each with one label: the N×H×W array `windows.npy`, and `labels.csv`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from inspectd.dataset.sample import DatasetError, Sample, Truth, frames
from inspectd.dataset.tables import rows, split_of
from inspectd.frame import Frame


@dataclass(frozen=True, slots=True, kw_only=True)
class Window(Sample):
    """One image of a stack. Its one truth is its label, on the whole of it."""

    index: int
    stack: Callable[[], Sequence[Frame]] = field(repr=False, compare=False)

    def frame(self, shots: bool = False) -> Frame:
        return self.stack()[self.index]


def read(folder: Path) -> list[Sample]:
    """The windows that have a label."""
    path, table = folder / "windows.npy", folder / "labels.csv"
    if not table.is_file():
        raise DatasetError(f"{folder}: windows.npy needs a labels.csv, with the columns index and label")
    count, height, width = _shape(path)
    stack = cache(partial(frames, path))
    windows: dict[int, Sample] = {}
    for where, row in rows(table, ("index", "label")):
        whole = re.fullmatch(r"(\d{1,12})(?:[.,]0{1,2})?", row["index"])
        if not whole or (index := int(whole[1])) >= count:
            raise DatasetError(f"{where}: expected an index from 0 to {count - 1}, got `{row['index']}`")
        window = Window(
            path=path,
            truths=[Truth(row["label"].lower(), (0, 0, width, height))],
            group=f"{folder}/{row.get('group') or f'window {index}'}",
            split=split_of(where, row),
            index=index,
            stack=stack,
        )
        if windows.setdefault(index, window) != window:
            raise DatasetError(f"{where}: window {index} is listed twice")
    return list(windows.values())


def _shape(path: Path) -> tuple[int, int, int]:
    try:
        shape = np.lib.format.open_memmap(path, "r").shape
    except ValueError as error:
        raise DatasetError(f"{path}: not a whole NumPy array: {error}") from None
    if len(shape) < 3:
        raise DatasetError(f"{path}: expected an array of N×H×W, got {'×'.join(map(str, shape))}")
    return shape[0], shape[1], shape[2]
