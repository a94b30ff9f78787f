"""What an Ultralytics export says about itself, in metadata that is written as Python literals."""

import ast
from collections.abc import Mapping
from typing import Any

TASKS = {"detect": "detector", "segment": "detector", "classify": "classifier"}


def described(metadata: Mapping[str, str]) -> dict[str, Any]:
    """The settings that it implies. Its `size` counts only for the sides that the model leaves free."""
    names, size, arguments = (_literal(metadata.get(key, "")) for key in ("names", "imgsz", "args"))
    keys: dict[str, Any] = {"task": TASKS.get(metadata.get("task", ""))}
    if isinstance(names, dict | list):
        keys["labels"] = tuple(map(str, names.values() if isinstance(names, dict) else names))
    if isinstance(size, list) and list(map(type, size)) == [int, int]:
        keys["size"] = size[1], size[0]
    if metadata.get("end2end") == "True" or (isinstance(arguments, dict) and arguments.get("nms")):
        keys["boxes"] = "end-to-end"
    return keys


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return None
