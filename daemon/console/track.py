"""The map along a track or pipe: where the defects are, what was surveyed, and what of it was not judged."""

import itertools
from typing import Annotated, Any

from msgspec import Meta, Struct

from inspectd.daemon.console.amendment import Refused
from inspectd.daemon.console.index import PERIOD, Index
from inspectd.daemon.console.listing import Moment, describe, stamp
from inspectd.daemon.console.reviews import Reviews

BINS = 120
MOST_MARKS = 150
STRETCH_BINS = 1000
Metres = Annotated[float, Meta(ge=-1e12, le=1e12)]
_MAPPED = "station = ? AND chainage_m IS NOT NULL AND latest AND review != 'rejected'"


class Window(Struct, kw_only=True, forbid_unknown_fields=True):
    station: str
    from_m: Metres | None = None
    to_m: Metres | None = None
    since: Moment | None = None


def stations(index: Index) -> list[str]:
    """Those that have anything to put on a map."""
    names = index.db.execute("SELECT station FROM tally UNION SELECT station FROM runs").fetchall()
    placed = f"SELECT 1 FROM defects WHERE {_MAPPED} UNION ALL SELECT 1 FROM runs WHERE station = ? LIMIT 1"
    found = {name for (name,) in names if index.one(placed, name, name)}
    name = ""
    while name := index.one("SELECT min(station) FROM stretches WHERE station > ?", name):
        found.add(name)
    return sorted(found)


def chart(index: Index, reviews: Reviews, window: Window) -> dict[str, Any]:
    # Every layer starts with one period, or track would look inspected where its faults are filtered out.
    station, since = window.station, stamp(window.since)[:PERIOD] if window.since else ""
    runs = index.db.execute(
        "SELECT min(from_m), max(to_m) FROM runs WHERE station = ? AND period >= ?"
        " GROUP BY acquisition ORDER BY 1",
        (station, since),
    ).fetchall()
    first, last = _extent(index, station, since, runs)
    margin = max((last - first) / 50, 0.5)
    low = first - margin if window.from_m is None else window.from_m
    high = last + margin if window.to_m is None else window.to_m
    if low >= high:
        raise Refused("expected `from_m` to be less than `to_m`")

    between = f"WHERE {_MAPPED} AND time >= ? AND chainage_m >= ? AND chainage_m < ?"
    edges = [low + (high - low) * n / BINS for n in range(BINS + 1)]
    count = f"SELECT count(*) FROM defects {between}"
    bins = [index.one(count, station, since, *span) for span in itertools.pairwise(edges)]
    few = sum(bins) <= MOST_MARKS
    marks = index.defects(f"{between} ORDER BY chainage_m", station, since, low, high) if few else None
    # Stretches too close to be told apart are joined, which can only overstate what was missed.
    stretches = index.db.execute(
        "SELECT min(from_m), max(to_m), group_concat(DISTINCT reason), count(*) FROM stretches"
        " WHERE station = ? AND time >= ? AND to_m >= ? AND from_m <= ?"
        " GROUP BY CAST((max(from_m, ?3) - ?3) / ? AS INTEGER)",
        (station, since, low, high, (high - low) / STRETCH_BINS),
    )
    return {
        "extent": (first - margin, last + margin),
        "from_m": low,
        "to_m": high,
        "surveyed": _joined(runs),
        "uninspected": [
            {"from_m": start, "to_m": end, "reasons": reasons.split(","), "count": n}
            for start, end, reasons, n in stretches
        ],
        "bins": bins,
        "defects": None if marks is None else [describe(index, reviews, *mark) for mark in marks],
    }


def _extent(index: Index, station: str, since: str, runs: list[tuple[float, float]]) -> tuple[float, float]:
    ends = [
        index.one(f"SELECT {end} FROM {rows} AND time >= ?", station, since)
        for end, rows in (
            ("min(chainage_m)", f"defects WHERE {_MAPPED}"),
            ("max(chainage_m)", f"defects WHERE {_MAPPED}"),
            ("min(from_m)", "stretches WHERE station = ?"),
            ("max(to_m)", "stretches WHERE station = ?"),
        )
    ]
    places = [place for place in itertools.chain(ends, *runs) if place is not None] or [0]
    return min(places), max(places)


def _joined(runs: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start, end in runs:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
