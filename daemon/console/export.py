"""Turns reviews into a data set. What nobody has vouched for is left out, and counted."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from inspectd.daemon.console import groups, pictures
from inspectd.daemon.console.reviews import Call, Review, Reviews
from inspectd.daemon.console.spreadsheet import lines
from inspectd.daemon.storage.folders import EVIDENCE, REVIEWS
from inspectd.daemon.storage.sheet import RAW
from inspectd.dataset import DatasetError
from inspectd.dataset.boxes import BOX_COLUMNS
from inspectd.errors import InspectdError
from inspectd.events import Box
from inspectd.pipelines.evaluation import lies_on
from inspectd.settings import choices

IMAGE_COLUMNS = ("file", "width", "height", "group", "split", "station", "time", "source", "tag", "model")
NO_PIXELS = "their pixels were not kept"
UNDECIDED = "some of their findings have no decision"
INCOMPLETE = "nobody marked them complete (see --assume-complete)"


@dataclass(slots=True)
class Exported:
    pipeline: str
    splits: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    clean: int = 0
    groups: int = 0
    left_out: Counter[str] = field(default_factory=Counter)


def export(
    state_dir: Path,
    out: Path,
    *,
    stations: Sequence[str] = (),
    pipeline: str | None = None,
    test_share: float = 0.2,
    reach: int = 5,
    assume_complete: bool = False,
) -> Exported:
    reviews = _chosen(state_dir, stations, pipeline)
    done, ready = Exported(reviews[0].sheet.pipeline), []
    for review in reviews:
        folder = state_dir / EVIDENCE / review.folder if review.folder else None
        if not (folder and (size := pictures.size(folder))):
            done.left_out[NO_PIXELS] += 1
        elif doubt := _doubt(review, assume_complete):
            done.left_out[doubt] += 1
        else:
            ready.append((review, folder / RAW, size))
    if not ready:
        whys = "; ".join(f"{count} because {why}" for why, count in done.left_out.items())
        raise InspectdError(f"every reviewed frame was left out: {whys}")

    names = groups.groups([review for review, *_ in ready], [_digest(raw) for _, raw, _ in ready], reach)
    images: list[Sequence[object]] = [IMAGE_COLUMNS]
    boxes: list[Sequence[object]] = [BOX_COLUMNS]
    with _whole_or_nothing(out):
        for number, ((review, raw, size), group) in enumerate(zip(ready, names, strict=True)):
            shutil.copyfile(raw, out / "images" / (file := f"{number:06}.tiff"))
            sheet, split = review.sheet, "test" if groups.is_held_back(group, test_share) else "train"
            about = sheet.station, sheet.time, sheet.frame.source, sheet.frame.tag, sheet.model
            images.append((file, *size, f"g{group}", split, *about))
            truths = _truths(review)
            boxes += [(file, label, *box) for label, box in truths]
            done.splits[split] += 1
            done.labels.update(label for label, _ in truths)
            done.clean += not truths
        (out / "images.csv").write_bytes(lines(images))
        (out / "boxes.csv").write_bytes(lines(boxes))  # last, since it is what makes a folder a data set
    done.groups = len(set(names))
    return done


def _chosen(state_dir: Path, stations: Sequence[str], pipeline: str | None) -> list[Review]:
    reviews = []
    if (state_dir / REVIEWS).exists():
        with closing(Reviews(state_dir / REVIEWS, read_only=True)) as stored:
            reviews = [review for review in stored.all() if review.progress != "unreviewed"]
    if not reviews:
        raise InspectdError(f"nothing has been reviewed in {state_dir}; reviews are made in the console")
    known = {review.sheet.station for review in reviews}
    for name in stations:
        if name not in known:
            raise InspectdError(f"no frame of a station `{name}` has been reviewed; {choices(name, known)}")
    reviews = [review for review in reviews if not stations or review.sheet.station in stations]
    if pipeline:
        known = {review.sheet.pipeline for review in reviews}
        if not (reviews := [review for review in reviews if review.sheet.pipeline == pipeline]):
            raise InspectdError(f"no frame of `{pipeline}` has been reviewed; {choices(pipeline, known)}")
    if len(pipelines := sorted({review.sheet.pipeline for review in reviews})) > 1:
        raise InspectdError(
            f"a data set is for one pipeline, and these reviews are of {', '.join(pipelines)};"
            " choose with --pipeline or --station"
        )
    return reviews


def _doubt(review: Review, assume_complete: bool) -> str | None:
    """Training takes all that has no box for sound, so only a frame that is known whole may go in."""
    decided = {call.box for call in review.calls}
    if any(finding.fails and finding.box not in decided for finding in review.sheet.findings):
        return UNDECIDED
    return None if review.complete or assume_complete else INCOMPLETE


def _truths(review: Review) -> list[tuple[str, Box]]:
    """Harmless findings are confirmed in bulk, so a box that a person drew on one overrules it."""
    harmless = {finding.box for finding in review.sheet.findings if not finding.fails}
    drawn = [call.box for call in review.calls if call.decision == "missed"]

    def is_overruled(call: Call) -> bool:
        return (
            call.decision == "confirmed"
            and call.box in harmless
            and any(lies_on(call.box, box) for box in drawn)
        )

    return [(call.label, call.box) for call in review.calls if call.label and not is_overruled(call)]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _whole_or_nothing(out: Path) -> Iterator[None]:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DatasetError(f"{out}: it already exists; name a new or empty folder")
    (out / "images").mkdir(parents=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(out / "images")
        for name in ("images.csv", "boxes.csv"):
            (out / name).unlink(missing_ok=True)
        raise
