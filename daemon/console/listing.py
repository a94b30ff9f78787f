"""Lists of defects: a page of those that a filter selects, and all of them as CSV."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from inspectd.daemon.console.index import Index
from inspectd.daemon.console.reviews import Reviews
from inspectd.daemon.console.spreadsheet import BOM, lines
from inspectd.events import Defect, encode

Seq = Annotated[int, Meta(ge=0, le=2**62)]
Moment = Annotated[datetime, Meta(tz=True)]
CSV_ROWS = 1000
CSV_MEASURES = ("chainage_m", "area_px", "area_mm2", "length_mm", "width_mm")
CSV_COLUMNS = (
    *("seq", "time", "station", "pipeline", "model", "defect_id", "label", "score", "review", "review_label"),
    *(
        "x",
        "y",
        "width",
        "height",
        *CSV_MEASURES,
        "measures",
        "acquisition",
        "frame",
        "source",
        "tag",
        "picture",
    ),
)


class Filter(Struct, kw_only=True, forbid_unknown_fields=True):
    station: str | None = None
    label: str | None = None
    review: Literal["unreviewed", "confirmed", "rejected", "relabelled"] | None = None
    since: Moment | None = None
    until: Moment | None = None
    before: Seq | None = None
    after: Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50

    def where(self) -> tuple[str, list[object]]:
        terms = {
            "station = ?": self.station,
            "label = ?": self.label,
            "review = ?": self.review,
            "time >= ?": self.since and stamp(self.since),
            "time < ?": self.until and stamp(self.until),
        }
        given = {term: value for term, value in terms.items() if value is not None}
        return " AND ".join(given) or "1", list(given.values())


def stamp(moment: datetime) -> str:
    """As events spell it, so that text compares as time does."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def page(index: Index, reviews: Reviews, wanted: Filter) -> dict[str, Any]:
    """The newest that match, or with `after` those just after it."""
    where, values = wanted.where()
    if wanted.since or wanted.until:
        query = f"SELECT count(*), min(seq) - 1, max(seq) + 1 FROM defects INDEXED BY by_time WHERE {where}"
        total, low, high = index.db.execute(query, values).fetchall()[0]
        wanted = replace(wanted, before=min(wanted.before or 2**62, high or 0))
    else:
        total, low = int(index.one(f"SELECT total(n) FROM tally WHERE {where}", *values)), 0
    seqs = _select(index, replace(wanted, limit=min(wanted.limit + 1, total)), low or 0)
    rows = _fetch(index, seqs[: wanted.limit])
    return {
        "defects": [describe(index, reviews, *row) for row in rows],
        "total": total,
        "next": seqs[-2] if len(seqs) > wanted.limit and wanted.after is None else None,
    }


def describe(index: Index, reviews: Reviews, defect: Defect, state: str) -> dict[str, Any]:
    earlier = "SELECT 1 FROM defects WHERE defect_id = ? AND station = ? AND seq < ? LIMIT 1"
    return {
        "event": defect,
        "review": state,
        "review_label": _given_label(index, reviews, defect, state),
        "grown": bool(index.one(earlier, defect.defect_id, defect.station, defect.seq)),
    }


def table(index: Index, reviews: Reviews, wanted: Filter) -> Iterator[bytes]:
    """CSV, newest first, in pieces between which the index is free for others."""
    yield BOM + lines([CSV_COLUMNS])
    wanted = replace(wanted, after=None, limit=CSV_ROWS)
    while seqs := _select(index, wanted, 0):
        wanted.before = seqs[-1]
        yield lines(
            _row(d, state, _given_label(index, reviews, d, state)) for d, state in _fetch(index, seqs)
        )


def _select(index: Index, wanted: Filter, low: int) -> list[int]:
    where, values = wanted.where()
    order = "DESC" if wanted.after is None else "ASC"
    rows = index.db.execute(
        f"SELECT seq FROM defects NOT INDEXED WHERE {where} AND seq > ? AND seq < ?"
        f" ORDER BY seq {order} LIMIT ?",
        (
            *values,
            max(low, wanted.after or 0),
            2**62 if wanted.before is None else wanted.before,
            wanted.limit,
        ),
    )
    return [seq for (seq,) in rows]


def _fetch(index: Index, seqs: list[int]) -> list[tuple[Defect, str]]:
    return index.defects("WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC", str(seqs))


def _given_label(index: Index, reviews: Reviews, defect: Defect, state: str) -> str | None:
    frame = index.journal, defect.station, defect.frame.acquisition, defect.frame.id
    if state == "unreviewed" or not (review := reviews.get(frame)):
        return None
    return next((call.label for call in review.calls if call.box == defect.finding.box), None)


def _row(defect: Defect, state: str, label: str | None) -> tuple[object, ...]:
    finding, frame = defect.finding, defect.frame
    return (
        *(defect.seq, defect.time, defect.station, defect.pipeline, defect.model, defect.defect_id),
        *(finding.label, finding.score, state, label, *finding.box),
        *map(finding.measures.get, CSV_MEASURES),
        encode(finding.measures).decode(),
        *(frame.acquisition, frame.id, frame.source, frame.tag, defect.evidence.get("picture")),
    )
