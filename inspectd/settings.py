"""Typed settings, and messages that name the key that is wrong."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from inspectd.errors import SettingsError


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the configuration. The docstring under each field becomes its line in the reference.

    Subclasses pass `frozen=True, kw_only=True`. A `Path` starts at the file's folder. To refuse a
    combination of values, raise ValueError in `__post_init__`.
    """


S = TypeVar("S", bound=Settings)


def parse(kind: type[S], table: Mapping[str, Any], *, base: Path = Path(), where: str = "") -> S:
    """Check `table`, which stands at the dotted key `where` in a file in the folder `base`."""

    def path(wanted: type, value: object) -> Path:
        if wanted is not Path or not isinstance(value, str | Path) or value == "":
            raise TypeError(f"Expected a path, got `{type(value).__name__}`")
        return (base / Path(value).expanduser()).absolute()

    try:
        return msgspec.convert(table, kind, dec_hook=path)
    except msgspec.ValidationError as error:
        raise SettingsError(_explain(str(error), kind, where)) from None


def choices(wrong: str, known: Iterable[object]) -> str:
    """The tail of a message about a name that is not among the `known`."""
    names = sorted(map(str, known))
    close = difflib.get_close_matches(wrong, names, n=1)
    return (f"did you mean `{close[0]}`? " if close else "") + f"expected one of: {', '.join(names)}"


def _explain(message: str, kind: type[Settings], where: str) -> str:
    problem, _, at = message.partition(" - at `$")
    keys = [key for key in at.rstrip("`").split(".") if key]
    expected = _type_at(inspect.type_info(kind), keys)
    name = re.sub(r"^.*? (?:field|value) ", "", problem).strip("`'")
    if problem.startswith("Object contains unknown field") and isinstance(expected, inspect.StructType):
        keys.append(name)
        problem = f"unknown key; {choices(name, (field.encode_name for field in expected.fields))}"
    elif problem.startswith("Object missing required field"):
        keys.append(name)
        problem = "this key is required"
    elif problem.startswith("Invalid enum value") and isinstance(expected, inspect.LiteralType):
        problem = f"unknown value `{name}`; {choices(name, expected.values)}"
    else:
        problem = re.sub(r" \| null\b", "", problem).replace("`object`", "a table")
        problem = problem.replace("Expected", "expected", 1)
    key = ".".join(filter(None, [where, *keys]))
    return f"{key}: {problem}" if key else problem


def _type_at(kind: inspect.Type, keys: list[str]) -> inspect.Type | None:
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if not keys:
        return kind
    fields = kind.fields if isinstance(kind, inspect.StructType) else ()
    return next((_type_at(field.type, keys[1:]) for field in fields if field.encode_name == keys[0]), None)
