"""Arguments that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from inspectd.errors import SettingsError

ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", help="The TOML configuration file.")]
PipelineArgument = Annotated[str, typer.Argument(metavar="PIPELINE", help="The pipeline, such as rail.")]
Method = Annotated[str | None, typer.Option(help="The algorithm, where a pipeline has several.")]
Model = Annotated[Path | None, typer.Option(help="An ONNX file to use in place of the shipped one.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def table(assignments: list[str] | None, **options: object) -> dict[str, Any]:
    """The table that `--set KEY=VALUE` and the given options spell. Text needs no quotes."""
    root: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set {assignment}: expected KEY=VALUE")
        *parents, leaf = key.strip().split(".")
        inner = root
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise SettingsError(f"--set {assignment}: `{parent}` is not a table")
        inner[leaf] = _value(text.strip())
    return root


def _value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):  # A shell takes the quotes out of ["good","bad"].
            return [_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
        return text
