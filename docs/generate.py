"""Writes the configuration reference and the JSON Schema from the structs that define them: `make docs`."""

import ast
import inspect
import itertools
import json
import textwrap
from pathlib import Path

import msgspec
from msgspec import inspect as types

from inspectd import config, events, plugins, replay
from inspectd.daemon.config import StationSettings

INTRODUCTION = """\
<!-- Written by `make docs` from the settings structs. -->
# Configuration

The file is TOML. Relative paths start at its folder, and a megabyte is 2^20 bytes. `inspectd check` tries a
file, and [deploy/examples](../deploy/examples) has one for each instrument. `inspectd inspect` takes a
pipeline's keys as `--set KEY=VALUE`, and a driver's as `--set driver.KEY=VALUE`.

```toml
state_dir = "state"

[stations.left-rail]
driver = { type = "genicam", producer = "vendor.cti", nodes = { ExposureTime = 120.0 } }
pipeline = { type = "rail" }
```

There may be up to 64 stations. A name has up to 100 bytes, and no `.` or `/`.
"""


def descriptions(struct: type) -> dict[str, str]:
    found = {}
    for base in reversed(struct.__mro__):
        if base.__module__.startswith("inspectd"):
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
            for field, text in itertools.pairwise(body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[field.target.id] = " ".join(text.value.value.split())
    return found


def spelled(kind: types.Type) -> str:
    match kind:
        case types.UnionType():
            return " or ".join(spelled(t) for t in kind.types if not isinstance(t, types.NoneType))
        case types.LiteralType():
            return ", ".join(f"`{json.dumps(value)}`" for value in kind.values)
        case types.IntType() | types.FloatType():
            signs = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
            bounds = [
                f"{sign} {v:g}" for name, sign in signs.items() if (v := getattr(kind, name)) is not None
            ]
            return ", ".join(["integer" if isinstance(kind, types.IntType) else "number", *bounds])
        case types.TupleType():
            return f"list of {len(kind.item_types)}"
    names = {
        types.StrType: "text",
        types.BoolType: "boolean",
        types.CustomType: "path",
        types.DictType: "table",
    }
    return names.get(type(kind), "table" if isinstance(kind, types.StructType) else "list")


def rows(struct: type, prefix: str = "") -> list[str]:
    lines, texts = [], descriptions(struct)
    for field in types.type_info(struct).fields:
        if field.name not in texts:
            continue
        unset = field.default in (None, msgspec.NODEFAULT) or isinstance(field.default, msgspec.Struct)
        default = (
            "required" if field.required else "" if unset else f"`{json.dumps(field.default, default=str)}`"
        )
        lines.append(
            f"| `{prefix}{field.encode_name}` | {spelled(field.type)} | {default} | {texts[field.name]} |"
        )
        for inner in getattr(field.type, "types", [field.type]):
            if isinstance(inner, types.StructType):
                lines += rows(inner.cls, f"{prefix}{field.encode_name}.")
    return lines


def section(title: str, struct: type) -> str:
    about = [inspect.cleandoc(struct.__doc__), ""] if struct.__doc__ else []
    table = (
        ["| key | type | default | meaning |", "|---|---|---|---|", *lines] if (lines := rows(struct)) else []
    )
    return "\n".join([title, "", *about, *table]).rstrip() + "\n"


def reference() -> str:
    sections = [
        section("## Top level", config.ConfigFile),
        section("## `[events]`", config.EventsSettings),
        section("## `[metrics]`", config.MetricsSettings),
        section("## `[console]`", config.ConsoleSettings),
        section("## `[storage]`", config.StorageSettings),
        section("## `[stations.NAME]`", StationSettings),
    ]
    titles = {"drivers": "Drivers", "pipelines": "Pipelines", "scenes": "The `options` of simulated scenes"}
    for group, title in titles.items():
        found = {name: plugins.find(group, name) for name in plugins.names(group)}
        sections.append(f"## {title}\n")
        sections += [
            section(f"### `{n}`", s) for n, s in found.items() if s.__module__.startswith("inspectd.")
        ]
    return "\n".join([INTRODUCTION, *sections])


def schema() -> str:
    messages = (
        events.Event | events.Heartbeat,
        replay.ReplayRequest,
        replay.ReplayPage | replay.ReplayRefusal,
    )
    (event, *_), definitions = msgspec.json.schema_components(messages)
    for name in ("Result", "Defect", "Gap", "Uninspected", "Status", "Heartbeat", "Finding", "FrameRef"):
        # The daemon sends them all, but for a chunk's origin, and `model` in what an older journal replays.
        optional = {"origin_px"} if name == "Result" else {"origin_px", "model"}
        definitions[name]["required"] = [
            key for key in definitions[name]["properties"] if key not in optional
        ]
        for field in definitions[name]["properties"].values():
            field.pop("default", None)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "An inspectd event"}
    return json.dumps(head | {"anyOf": event["anyOf"], "$defs": definitions}, indent=2) + "\n"


GENERATED = {"configuration.md": reference, "events.schema.json": schema}

if __name__ == "__main__":
    for name, write in GENERATED.items():
        Path(__file__).with_name(name).write_text(write())
