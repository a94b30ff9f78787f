"""The feature list of a run, from its events: a row for each weld, defect and stretch that was not judged."""

import math
from bisect import bisect, insort
from collections.abc import Iterable, Iterator
from typing import Any

from inspectd.events import Defect, Event, Finding, Gap, Result, Uninspected
from inspectd.pipelines.mfl.labels import GIRTH_WELD
from inspectd.pipelines.mfl.settings import ToolSettings

COLUMNS = (
    *("feature", "chainage_m", "from_girth_weld_m", "joint", "clock", "length_mm", "width_mm", "width_deg"),
    *("peak_counts", "peak_snr", "score", "coverage", "note", "along_px", "length_px", "defect_id", "source"),
)
UNINSPECTED, UNREAD = "uninspected", "unread"

Row = dict[str, Any]


def rows(events: Iterable[Event], settings: ToolSettings) -> Iterator[Row]:
    """In the order of the run. A `joint` is the pipe after so many girth welds."""
    girth_welds, earlier = list[float](), list[Row]()
    for chunk in _chunks(events, settings):
        for row in _in_order(chunk):
            if "along_px" not in row:
                yield row
            elif "defect_id" in row or not any(_is_same_weld(row, other) for other in earlier):
                if row["feature"] == GIRTH_WELD:
                    girth_welds.append(row["along_px"])
                # By place and not by order, since a station holds a defect back until its evidence is stored.
                yield row | {"joint": bisect(girth_welds, row["along_px"])}
        earlier = [row for row in chunk if row.get("at_end")]


def _in_order(chunk: list[Row]) -> list[Row]:
    """A stretch that was not judged is placed in metres, or not at all."""
    ordered = sorted((row for row in chunk if "along_px" in row), key=lambda row: row["along_px"])
    for row in chunk:
        if "along_px" not in row:
            insort(ordered, row, key=lambda row: row.get("chainage_m", math.inf))
    return ordered


def _chunks(events: Iterable[Event], settings: ToolSettings) -> Iterator[list[Row]]:
    """A chunk's defects follow its result."""
    chunk: list[Row] = []
    for event in events:
        if isinstance(event, Result | Gap):
            yield chunk
            chunk = []
        chunk += _rows(event, settings)
    yield chunk


def _rows(event: Event, settings: ToolSettings) -> list[Row]:
    match event:
        case Result():
            source = event.frame.source
            found = [_feature(finding, source) for finding in event.findings if not finding.fails]
            # A chunk with a defect fails whatever its coverage. With distances, its stretches have events.
            thin = event.verdict == "fail" and event.coverage < settings.min_coverage
            has_distances = event.chainage_m is not None or settings.mm_per_sample
            if (thin or event.verdict == "not_inspectable") and not has_distances:
                note = f"chunk {event.frame.id}: {event.reason or 'low_coverage'}"
                found.append(
                    {"feature": UNINSPECTED, "coverage": event.coverage, "note": note, "source": source}
                )
            return found
        case Defect():
            return [_feature(event.finding, event.frame.source) | {"defect_id": event.defect_id}]
        case Uninspected():
            place = {"chainage_m": event.from_m, "length_mm": round(1000 * (event.to_m - event.from_m))}
            return [{"feature": UNINSPECTED, "coverage": event.coverage, "note": event.reason, **place}]
        case Gap():
            note = event.detail or event.reason
            return [{"feature": UNREAD, "coverage": 0, "note": note, "source": event.source}]
    return []


def _feature(finding: Finding, source: str | None) -> Row:
    row: Row = {"feature": finding.label, "score": finding.score, "source": source, **finding.measures}
    if "clock_h" in row:
        hours, minutes = divmod(round(60 * row["clock_h"]) % 720, 60)
        row["clock"] = f"{hours or 12}:{minutes:02}"
    x, _, shown, _ = finding.box
    cut = shown < row.get("length_px", 0) - 1
    return row | {"at_start": cut and x == 0, "at_end": cut and x > 0}


def _is_same_weld(row: Row, other: Row) -> bool:
    """One on the border of two chunks is among the findings of both."""
    overlaps = abs(row["along_px"] - other["along_px"]) < (row["length_px"] + other["length_px"]) / 2
    return bool(row["at_start"] and row["feature"] == other["feature"] and overlaps)
