"""Where events, evidence and reviews meet. One thread at a time may use it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from inspectd.daemon.console import listing, pictures, shelf, track
from inspectd.daemon.console.amendment import Amendment, BoxVerdict, Verdict, amend
from inspectd.daemon.console.index import Index
from inspectd.daemon.console.reviews import Progress, Review, Reviews, key
from inspectd.daemon.console.shelf import Missing, Shelf
from inspectd.daemon.storage.folders import FRAME_FOLDER, REVIEWS
from inspectd.daemon.storage.sheet import Sheet
from inspectd.events import Defect

INDEX_FOR_S = 0.1
MOST_HISTORY = 500


class FrameFilter(Struct, kw_only=True, forbid_unknown_fields=True):
    station: str | None = None
    review: Progress | None = None
    before: listing.Seq | None = None
    after: listing.Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Desk:
    """`protect` has the supervisor exempt a folder from pruning."""

    def __init__(self, state_dir: Path, protect: Callable[[str], object]) -> None:
        self.reviews = Reviews(state_dir / REVIEWS)
        try:
            self.index = Index(state_dir, self.reviews)
        except BaseException:
            self.reviews.close()
            raise
        self._shelf = Shelf(state_dir)
        self._protect = protect

    def catch_up(self) -> dict[str, int]:
        return {"unindexed": self.index.catch_up(INDEX_FOR_S)}

    def summary(self) -> dict[str, Any]:
        behind = self.catch_up()
        rows = self.index.db.execute("SELECT station, label, review, n FROM tally WHERE n ORDER BY 1, 2")
        counts = [dict(zip(("station", "label", "review", "count"), row, strict=True)) for row in rows]
        return behind | {"counts": counts, "mapped": track.stations(self.index)}

    def defects(self, wanted: listing.Filter) -> dict[str, Any]:
        page: dict[str, Any] = self.catch_up() | listing.page(self.index, self.reviews, wanted)
        for row in page["defects"]:
            folder = self._shelf.find(shelf.folder_name(row["event"]))
            row["frame_name"] = folder and folder.name
        return page

    def chart(self, window: track.Window) -> dict[str, Any]:
        return self.catch_up() | track.chart(self.index, self.reviews, window)

    def defect(self, seq: int) -> dict[str, Any]:
        defect, state = self._defect(seq)
        same = "WHERE defect_id = ? AND station = ? ORDER BY seq DESC LIMIT ?"
        reports = self.index.defects(same, defect.defect_id, defect.station, MOST_HISTORY)
        return listing.describe(self.index, self.reviews, defect, state) | {
            "frame": self._view(*self._open(shelf.folder_name(defect), defect)),
            "history": [
                {
                    "seq": report.seq,
                    "time": report.time,
                    "measures": report.finding.measures,
                    "review": review,
                }
                for report, review in reversed(reports)
            ],
        }

    def frames(self, wanted: FrameFilter) -> dict[str, Any]:
        """Those that were kept for review, and those that have one, newest first."""
        reviewed = {Path(folder).name: progress for folder, progress in self.reviews.folders().items()}
        # One frame can be in two folders, as kept and as evidence. The reviewed one stands for both.
        by_frame = {name.partition("-")[2]: name for name in (*self._shelf.kept(), *reviewed)}
        found = sorted(
            (int(parts["number"]), name)
            for name in by_frame.values()
            if (parts := FRAME_FOLDER.fullmatch(name))
            and wanted.station in (None, parts["station"])
            and wanted.review in (None, reviewed.get(name, "unreviewed"))
        )
        rest = [(n, name) for n, name in found if (wanted.after or 0) < n < (wanted.before or 2**62)]
        chosen = (rest[-wanted.limit :] if wanted.after is None else rest[: wanted.limit])[::-1]
        frames = []
        for _, name in chosen:
            with suppress(Missing):  # just pruned, or cut short by a power cut
                frames.append(self._view(*self._open(name)))
        return {
            "frames": [frame for frame in frames if frame["name"]],
            "total": len(found),
            "next": chosen[-1][0] if len(rest) > len(chosen) and wanted.after is None else None,
        }

    def frame(self, name: str) -> dict[str, Any]:
        self.catch_up()
        return self._view(*self._open(name))

    def labels(self, station: str) -> list[str]:
        found = self.index.db.execute("SELECT label FROM tally WHERE station = ?", (station,))
        return sorted({*(label for (label,) in found), *self.reviews.labels(station)})

    def review_frame(self, name: str, amendment: Amendment) -> dict[str, Any]:
        self.catch_up()
        return self._amend(*self._open(name), amendment)

    def review_defect(self, seq: int, verdict: Verdict) -> dict[str, Any]:
        defect, _ = self._defect(seq)
        call = BoxVerdict(box=defect.finding.box, decision=verdict.decision, label=verdict.label)
        self._amend(*self._open(shelf.folder_name(defect), defect), Amendment(calls=[call]))
        return self.defect(seq)

    def close(self) -> None:
        self.index.close()
        self.reviews.close()

    def _defect(self, seq: int) -> tuple[Defect, str]:
        self.catch_up()
        for row in self.index.defects("WHERE seq = ?", min(seq, 2**62)):
            return row
        raise Missing(f"there is no defect {seq}; it may have been pruned")

    def _open(
        self, name: str | None, defect: Defect | None = None
    ) -> tuple[Review, Path | None, list[Defect]]:
        """The frame's review, new or stored, its folder, and its defect events."""
        folder = self._shelf.find(name) if defect else self._shelf.require(name or "")
        sheet = folder and shelf.read_sheet(folder)
        sheet = sheet or self._sheet_from_events(defect or self._defect_in(name), kept=folder is not None)
        review = self.reviews.get(key(sheet)) or Review(sheet=sheet, folder=None)
        defects = self.index.of_frame(key(sheet))
        # A defect's finding has the tracker's measures too, so it takes the place of the frame's own.
        every = (*sheet.findings, *review.sheet.findings, *(event.finding for event in defects))
        fails = {finding.box for finding in every if finding.fails}
        every = tuple(finding for finding in every if finding.fails or finding.box not in fails)
        review.sheet = replace(sheet, findings=list({finding.box: finding for finding in every}.values()))
        return review, folder or self._shelf.find(review.folder and Path(review.folder).name), defects

    def _defect_in(self, name: str | None) -> Defect:
        if parts := FRAME_FOLDER.fullmatch(name or ""):
            frame = self.index.journal, parts["station"], int(parts["acquisition"]), int(parts["id"])
            for defect in self.index.of_frame(frame):
                if shelf.folder_name(defect) == name:
                    return defect
        raise Missing(f"nothing is known of the frame `{name}` but its pixels")

    def _sheet_from_events(self, defect: Defect, kept: bool) -> Sheet:
        """Only the result has the frame's other findings, such as an optic's known sites."""
        sheet = Sheet(
            journal=self.index.journal,
            station=defect.station,
            pipeline=defect.pipeline,
            model=defect.model,
            time=defect.time,
            frame=defect.frame,
        )
        if review := self.reviews.get(key(sheet)):
            return review.sheet
        if kept and (result := self.index.result_of(defect)):
            return replace(sheet, model=result.model, chainage_m=result.chainage_m, findings=result.findings)
        return sheet

    def _amend(
        self, review: Review, folder: Path | None, defects: Sequence[Defect], amendment: Amendment
    ) -> dict[str, Any]:
        review = amend(review, amendment, pictures.size(folder) if folder else None)
        decided = {call.box for call in review.calls}
        shown = [
            self._shelf.find(shelf.folder_name(event)) for event in defects if event.finding.box in decided
        ]
        for path in filter(None, dict.fromkeys([folder, *shown])):
            self._protect(relative := str(path.relative_to(self._shelf.root)))
            self._shelf.require(path.name)  # the pruner may have been first
            shelf.flush(path)
            review.folder = review.folder or relative
        self.reviews.put(review, defects)
        self.index.note(review, defects)
        return self._view(review, folder, defects)

    def _view(self, review: Review, folder: Path | None, defects: Sequence[Defect]) -> dict[str, Any]:
        size = pictures.size(folder) if folder else None
        images, shown = pictures.images(folder) if folder and size else ([], None)
        return asdict(review.sheet) | {
            "name": folder.name if folder and size else None,
            "size": size,
            "images": images,
            "shown": shown,
            "calls": review.calls,
            "review": review.progress,
            "defects": [{"seq": event.seq, "box": event.finding.box} for event in defects],
        }
