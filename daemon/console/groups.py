"""Which reviewed frames may show the same physical thing, and so must stay on one side of a split."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from inspectd.daemon.console.reviews import Review, key

SAME_PLACE_M = 1.0
ONE_PART = ("optics",)
"""Pipelines that look at one part shot after shot, so each defect is in every later frame."""


def groups(reviews: Sequence[Review], digests: Sequence[str | None], reach: int) -> list[str]:
    """Each review's group. It is named after its first frame, so a later export gives the same name.

    `digests` tell which frames have the same pixels, as when a file was inspected twice.
    """
    leader = list(range(len(reviews)))

    def find(n: int) -> int:
        while leader[n] != n:
            leader[n] = leader[leader[n]]
            n = leader[n]
        return n

    for pair in _links(reviews, digests, reach):
        first, second = sorted(map(find, pair))
        leader[second] = first
    names = [hashlib.sha256(repr(key(review.sheet)).encode()).hexdigest()[:12] for review in reviews]
    return [names[find(n)] for n in range(len(reviews))]


def is_held_back(group: str, share: float) -> bool:
    """By the name alone, so that more reviews do not move a frame that was trained on into the test."""
    return int(group, 16) < share * (1 << 4 * len(group))


def _links(reviews: Sequence[Review], digests: Sequence[str | None], reach: int) -> Iterator[tuple[int, int]]:
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    rows: defaultdict[tuple[object, ...], list[tuple[float, float, int]]] = defaultdict(list)
    for n, review in enumerate(reviews):
        sheet, frame = review.sheet, review.sheet.frame
        for defect_id in review.defect_ids:
            alike["defect", sheet.journal, sheet.station, defect_id].append(n)
        if frame.tag:
            alike["part", frame.tag].append(n)
        if digests[n]:
            alike["pixels", digests[n]].append(n)
        # Empty frames are left out, or a long run would be one chain.
        if review.calls or sheet.findings:
            rows["run", *key(sheet)[:3]].append((frame.id, frame.id + frame.count - 1 + reach, n))
            # Two passes cut their frames at different places, so the findings' own places count too.
            for at_m in (sheet.chainage_m, *(one.measures.get("chainage_m") for one in sheet.findings)):
                if isinstance(at_m, int | float):
                    rows["track", sheet.station].append((at_m, at_m + SAME_PLACE_M, n))
            if reach and sheet.pipeline in ONE_PART:
                alike["station", sheet.station].append(n)
    for members in alike.values():
        yield from itertools.pairwise(members)
    for row in rows.values():
        for (_, end, one), (start, _, other) in itertools.pairwise(sorted(row)):
            if start <= end:
                yield one, other
