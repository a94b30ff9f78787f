"""The command that makes a reference from good circuit boards."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inspectd.daemon.cli.options import Assignments, Method, Model, table
from inspectd.errors import InspectdError, SettingsError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from inspectd.frame import Frame


def teach(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Photos of good boards, or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The TOML file to write. Its photos are put beside it.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file, and any edits in it.")] = False,
    method: Method = None,
    model: Model = None,
    assignments: Assignments = None,
) -> None:
    """Write the reference that the components pipeline compares boards with.

    --set takes the pipeline's keys, and the driver's as driver.KEY.
    """
    from inspectd.daemon.cli.views import printable
    from inspectd.pipelines.components import ComponentsSettings
    from inspectd.pipelines.components.golden.reference import photo_paths
    from inspectd.pipelines.components.golden.teaching import save
    from inspectd.settings import parse

    if out.is_dir():
        raise InspectdError(f"--out {out}: it is a folder; name a file, such as {out / 'board.toml'}")
    if out.suffix.lower() != ".toml":
        raise InspectdError(f"--out {out}: a reference is a TOML file, such as {out.with_suffix('.toml')}")
    if out.exists() and not force:
        raise InspectdError(f"--out {out}: it already exists; --force replaces it, and any edits in it")
    if not force and (taken := next(filter(Path.exists, photo_paths(out)), None)):
        raise InspectdError(f"--out {out}: its photos would replace {taken}; choose another name, or --force")
    keys = table(assignments, method=method, model=model)
    frames = _frames(paths, keys.pop("driver", {}))
    reference, warnings = parse(ComponentsSettings, keys).teach(frames)
    picture = save(reference, out)
    for warning in warnings:
        typer.echo(f"warning: {printable(warning)}", err=True)
    labels = Counter(part.label for part in reference.parts.values())
    listed = ", ".join(f"{count} {label}" for label, count in labels.most_common())
    typer.echo(f"Wrote {out}, which lists {listed or 'no parts'}.")
    typer.echo(f"Check its outline and parts in {picture}, then set the pipeline's `reference` to it.")


def _frames(paths: list[Path], keys: Any) -> Iterator[Frame]:
    from inspectd import plugins
    from inspectd.daemon.offline.sources import Source, Total
    from inspectd.driver import Opening
    from inspectd.frame import Lost
    from inspectd.pipelines.components.golden.teaching import PREVIEW

    if not isinstance(keys, dict):
        raise SettingsError("--set driver: expected driver.KEY=VALUE")
    for path in paths:
        source = Source(str(path), plugins.driver_settings({"type": "files", **keys, "path": path}))
        for item in source.items(Opening(), Total(None)):
            if isinstance(item, Lost):
                raise InspectdError(f"{item.source}: {item.detail or item.reason}")
            if not (item.source or "").endswith(PREVIEW):
                yield item
