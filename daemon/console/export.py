"""Turns reviews into a data set. What nobody has vouched for is left out, and counted."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from inspectd.daemon.console import groups, pictures
from inspectd.daemon.console.reviews import Review, Reviews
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
UNSEEN = "they were not inspectable, and nothing is marked on them"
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
    folders = [state_dir / EVIDENCE / review.folder if review.folder else None for review in reviews]
    # Frames that are left out count too, so that completing one later renames no group.
    names = groups.groups(reviews, [_digest(folder) for folder in folders], reach)
    done, ready = Exported(reviews[0].sheet.pipeline), []
    for review, folder, group in zip(reviews, folders, names, strict=True):
        if not (folder and (size := pictures.size(folder))):
            done.left_out[NO_PIXELS] += 1
        elif doubt := _doubt(review, assume_complete):
            done.left_out[doubt] += 1
        else:
            ready.append((review, folder / RAW, size, group))
    if not ready:
        whys = "; ".join(f"{count} because {why}" for why, count in done.left_out.items())
        raise InspectdError(f"every reviewed frame was left out: {whys}")

    images: list[Sequence[object]] = [IMAGE_COLUMNS]
    boxes: list[Sequence[object]] = [BOX_COLUMNS]
    with _whole_or_nothing(out):
        for number, (review, raw, size, group) in enumerate(ready):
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
    done.groups = len({group for *_, group in ready})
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
    marked = any(call.decision in ("missed", "relabelled") for call in review.calls)
    if review.sheet.verdict == "not_inspectable" and not marked:
        return UNSEEN  # in a dark or blurred frame, a person sees no defect either
    return None if review.complete or assume_complete else INCOMPLETE


def _truths(review: Review) -> list[tuple[str, Box]]:
    """A harmless finding stands unless a person said otherwise, or drew a box on it."""
    harmless = {finding.box: finding.label for finding in review.sheet.findings if not finding.fails}
    said = {call.box: call.label for call in review.calls}
    drawn = [call.box for call in review.calls if call.decision == "missed"]
    for box, label in harmless.items():
        if said.setdefault(box, label) == label and any(lies_on(box, mark) for mark in drawn):
            del said[box]
    return [(label.lower(), box) for box, label in said.items() if label]


def _digest(folder: Path | None) -> str | None:
    if not (folder and (folder / RAW).is_file()):
        return None
    with (folder / RAW).open("rb") as file:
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
