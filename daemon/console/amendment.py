"""A change to a frame's review, as the API takes it, and the rules that it must keep."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from inspectd.daemon.clock import now
from inspectd.daemon.console.reviews import Call, Decision, Review
from inspectd.errors import InspectdError
from inspectd.events import Box

MOST_LABEL = 64


class Refused(InspectdError):
    """The request is well formed, and cannot be right."""


class Verdict(Struct, kw_only=True, forbid_unknown_fields=True):
    decision: Decision | Literal["unreviewed"]
    label: str | None = None


class BoxVerdict(Verdict, kw_only=True):
    box: Box


class Amendment(Struct, kw_only=True, forbid_unknown_fields=True):
    calls: Annotated[list[BoxVerdict], Meta(max_length=10_000)] = []
    others: Literal["confirmed", "rejected"] | None = None
    """The decision on each finding that has none."""
    complete: bool | None = None


def amend(review: Review, amendment: Amendment, size: tuple[int, int] | None) -> Review:
    """`size` is the frame's width and height, or None if its pixels are gone."""
    found = {finding.box: finding.label for finding in review.sheet.findings}
    calls = {call.box: call for call in review.calls}
    complete = review.complete
    for verdict in amendment.calls:
        if verdict.decision == "unreviewed":
            calls.pop(verdict.box, None)
            complete = False
        else:
            calls[verdict.box] = _call(verdict, found.get(verdict.box), size)
    if amendment.others:
        for box in [box for box in found if box not in calls]:
            calls[box] = _call(BoxVerdict(box=box, decision=amendment.others), found[box], size)
    if amendment.complete:
        if size is None:
            raise Refused("the frame was not kept, so nobody can say that it is complete")
        if left := len(found.keys() - calls.keys()):
            raise Refused(f"{left} of the frame's findings have no decision; give one each, or `others`")
    if amendment.complete is not None:
        complete = amendment.complete
    return replace(review, calls=list(calls.values()), complete=complete)


def _call(verdict: BoxVerdict, found: str | None, size: tuple[int, int] | None) -> Call:
    decision, label = verdict.decision, found
    assert decision != "unreviewed"
    if found is None:
        if decision != "missed":
            raise Refused(f"no finding has the box {list(verdict.box)}; a new box is `missed`")
        _require_inside(verdict.box, size)
    if decision in ("missed", "relabelled"):
        label = _label(verdict.label)
        if found is not None:
            decision = "confirmed" if label == found.lower() else "relabelled"
    return Call(
        box=verdict.box, decision=decision, label=None if decision == "rejected" else label, time=now()
    )


def _require_inside(box: Box, size: tuple[int, int] | None) -> None:
    if size is None:
        raise Refused("the frame was not kept, so nothing can be marked on it")
    x, y, width, height = box
    if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
        raise Refused(f"the box {list(box)} is empty, or not inside the frame of {size[0]}×{size[1]} pixels")


def _label(text: str | None) -> str:
    """Data sets ignore a label's case, and a spreadsheet that opens one must find no formula."""
    label = " ".join((text or "").lower().split())
    if not (label[:1].isalnum() and label.isprintable() and len(label) <= MOST_LABEL):
        raise Refused(
            f"expected a `label` of 1 to {MOST_LABEL} characters that starts with a letter or digit"
        )
    return label
