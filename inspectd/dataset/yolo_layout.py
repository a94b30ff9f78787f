"""Where a YOLO set keeps its class names, and which of its images are in which split."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspectd.dataset.sample import DatasetError, visible_files

DESCRIPTIONS = (".yaml", ".yml")
CLASS_LISTS = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")
SPLIT_NAME = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:\d{4}|_data)?", re.IGNORECASE)


def text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DatasetError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def described(path: Path) -> Mapping[str, Any]:
    """The keys of a data.yaml."""
    try:
        import yaml
    except ModuleNotFoundError:
        raise DatasetError(f"{path}: reading it needs PyYAML: pip install pyyaml") from None
    try:
        # This loader leaves every value as text, so a class may be called `no` or `007`.
        keys = yaml.load(text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise DatasetError(f"{path}: not YAML: {' '.join(str(error).split())}") from None
    return keys if isinstance(keys, dict) else {}


class Layout:
    """The set in a folder, or the one that a data.yaml describes."""

    def __init__(self, path: Path) -> None:
        if path.is_file():
            self.description: Path | None = path
            self.keys = described(path)
            named = path.parent / str(self.keys.get("path", ""))
            self.root = named if os.access(named, os.X_OK) else path.parent
            self.files = list(visible_files(self.root))
        else:
            self.root, self.files = path, list(visible_files(path))
            self.description = self._description()
            self.keys = described(self.description) if self.description else {}

    def names(self) -> dict[str, str]:
        """The label of each class number."""
        names = self.keys.get("names")
        if names is None:
            lists = {
                tuple(map(str.strip, text(path).strip().splitlines())): path
                for path in self.files
                if path.name.lower() in CLASS_LISTS
            }
            if len(lists) > 1:
                raise DatasetError(f"{' and '.join(map(str, lists.values()))} list different classes")
            names = list(next(iter(lists), ()))
        if isinstance(names, list):
            names = dict(enumerate(names))
        if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
            raise DatasetError(f"{self.description}: expected `names` to be a list, or to number the classes")
        return {str(number): name.strip().lower() for number, name in names.items() if name.strip()}

    def splits(self, images: Sequence[Path]) -> dict[Path, str | None]:
        """Each image's split. Of a set that has no test part, `val` is held back as that."""
        places: dict[Path, str] = {}
        for split in ("test", "val", "train"):  # What is listed twice has been trained on.
            places |= dict.fromkeys(self._listed(split), split)
        found = {image: self._split(image, places) for image in images}
        held = "validation" if "test" in found.values() else "test"
        return {image: held if split == "val" else split for image, split in found.items()}

    def _description(self) -> Path | None:
        files = (file for file in self.files if file.suffix.lower() in DESCRIPTIONS)
        found = [file for file in files if re.search(r"(?m)^\W*names\W*:", text(file))]
        found = [file for file in found if file.parent == self.root] or found
        if len(found) > 1:
            raise DatasetError(f"{self.root}: name the one to read, {' or '.join(map(str, found))}")
        return found[0] if found else None

    def _split(self, image: Path, places: Mapping[Path, str]) -> str | None:
        if listed := next((places[path] for path in (image, *image.parents) if path in places), None):
            return listed
        named = (SPLIT_NAME.fullmatch(part) for part in image.relative_to(self.root).parts[:-1])
        return next((match[1].lower() for match in named if match), None)

    def _listed(self, split: str) -> Iterator[Path]:
        """The folders and images that data.yaml, or else a list such as train.txt, gives for the split."""
        entries = self.keys.get(split) or []
        if not entries:
            lists = (p for p in self.files if p.suffix == ".txt" and p.parent == self.root)
            entries = [p.name for p in lists if (m := SPLIT_NAME.fullmatch(p.stem)) and m[1].lower() == split]
        for entry in entries if isinstance(entries, list) else [entries]:
            place = self._find(str(entry))
            if place and place.is_file():
                yield from filter(None, map(self._find, text(place).splitlines()))
            elif place:
                yield place

    def _find(self, written: str) -> Path | None:
        """Paths are written for the machine that made the set, so the longest tail that exists counts."""
        parts = [part for part in re.split(r"[/\\]", written.strip()) if part not in ("", ".", "..")]
        tails = (self.root.joinpath(*parts[n:]) for n in range(len(parts)))
        return next((tail for tail in tails if os.access(tail, os.F_OK)), None)
