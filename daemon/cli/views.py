"""Events and stations as a person reads them on a terminal. Nothing here is taken as markup."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING

from inspectd.events import Defect, Event, Gap, Result, Status, Uninspected

if TYPE_CHECKING:  # Output that goes to no terminal is spared loading rich.
    from rich.console import Group
    from rich.text import Text

    from inspectd.control import DaemonStatus

STYLES = {
    **dict.fromkeys(("pass", "running", "finished"), "green"),
    **dict.fromkeys(("fail", "defect", "down"), "red"),
    **dict.fromkeys(("not_inspectable", "gap", "uninspected", "paused"), "yellow"),
}
MOST_MEASURES = 4


def printable(text: str) -> str:
    """A file name or a tag cannot send commands to the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def headline(event: Event) -> tuple[str, str]:
    """The word that says what happened, and the rest."""
    match event:
        case Result():
            labels = Counter(finding.label for finding in event.findings)
            seen = [f"{label} ×{n}" if n > 1 else label for label, n in labels.items()]
            return event.verdict, ", ".join(filter(None, [event.reason, *seen]))
        case Defect(finding=finding):
            x, y, width, height = finding.box
            numbers = [
                f"{k} {round(v, 3):g}" for k, v in finding.measures.items() if isinstance(v, int | float)
            ]
            where = f"{finding.label} {finding.score:.2f}, {width}×{height} px at ({x}, {y})"
            return "defect", ", ".join([where, *numbers[:MOST_MEASURES]])
        case Gap():
            count = {None: "an unknown number of frames", 1: "1 frame"}.get(
                event.count, f"{event.count} frames"
            )
            return "gap", ": ".join(filter(None, [count, event.reason, event.detail]))
        case Uninspected():
            return (
                "uninspected",
                f"{event.from_m:.2f} to {event.to_m:.2f} m, {event.coverage:.0%} judged: {event.reason}",
            )
        case Status():
            return event.state, event.reason or ""


def line(event: Event) -> Text:
    from rich.text import Text

    word, rest = headline(event)
    where = (
        ()
        if isinstance(event, Status | Uninspected)
        else (f"frame {event.frame.id}", event.frame.tag, event.frame.source)
    )
    clock = datetime.fromisoformat(event.time).astimezone().strftime("%H:%M:%S")
    return Text.assemble(
        (f"{clock} {event.seq:>7}  ", "dim"),
        f"{event.station}  ",
        (word, STYLES.get(word, "")),
        *(f"  {printable(part)}" for part in (*where, rest) if part),
    )


def stations(status: DaemonStatus) -> Group:
    from rich import box
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    for name in ("station", "state", "on"):
        table.add_column(name, no_wrap=True)
    for name in ("fps", "ms", "pass", "fail", "unjudged", "missed", "defects"):
        table.add_column(name, justify="right", no_wrap=True)
    notes = []
    for name, station in status.stations.items():
        counts = [station.inspected.get(verdict, 0) for verdict in ("pass", "fail", "not_inspectable")]
        table.add_row(
            Text(name),
            Text(station.state, STYLES.get(station.state, "")),
            Text((station.provider or "").removesuffix("ExecutionProvider")),
            f"{station.frames_per_s:.1f}",
            "" if station.latency_ms is None else f"{station.latency_ms:.0f}",
            *(f"{count:,}" for count in (*counts, station.missed, station.defects)),
        )
        if station.reason:
            notes.append(f"{name}: {station.reason}")
    if status.storage != "ok":
        notes.append(status.storage)
    if status.reload_error:
        notes.append(f"the last reload was refused: {status.reload_error}")
    return Group(table, *(Text(printable(note), "red") for note in notes))
