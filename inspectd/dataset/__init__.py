"""Labelled data sets: images with `boxes.csv` or YOLO labels, or a stack of windows with `labels.csv`."""

from pathlib import Path

from inspectd.dataset import boxes, windows, yolo
from inspectd.dataset.boxes import write
from inspectd.dataset.sample import SPLITS, DatasetError, Sample, Truth
from inspectd.dataset.windows import Window

__all__ = ["SPLITS", "DatasetError", "Sample", "Truth", "Window", "read", "write"]


def read(path: Path) -> list[Sample]:
    """Every sample of the set in a folder, or of the one that a YOLO `.yaml` file describes."""
    if not path.exists():
        raise DatasetError(f"{path}: there is no such folder")
    if (path / "boxes.csv").is_file():
        samples = boxes.read(path)
    elif (path / "windows.npy").is_file():
        samples = windows.read(path)
    elif yolo.is_labelled(path):
        samples = yolo.read(path)
    else:
        raise DatasetError(f"{path}: not a data set, because it has no boxes.csv, YOLO labels or windows.npy")
    if not samples:
        raise DatasetError(f"{path}: the data set has no images")
    return samples
