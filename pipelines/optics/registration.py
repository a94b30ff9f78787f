"""Lines up the sites of a shot with the known ones. Points are complex numbers, x + iy, in pixels.

It rests on the sites, and not on the image: the beam can move over the optic, and its clutter with it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels

TOLERANCE = 5
"""How far a small site may seem to move, in pixels. A larger one may move by its radius."""
LONE_SHIFT = 64
"""The longest shift that a single site is enough to prove."""
ANCHORS, PROPOSALS, JURY = 32, 12, 200


class Sites(NamedTuple):
    points: Pixels
    diameters: Pixels

    def take(self, which: Pixels) -> "Sites":
        return Sites(self.points[which], self.diameters[which])


def register(known: Sites, steady: Pixels, seen: Sites, beam_shift: complex) -> tuple[Pixels, Pixels]:
    """Where the known sites are now, and for each seen site the index of its known one, or -1.

    `steady` marks the known sites that should be in sight. `beam_shift` is how far the aperture has moved.
    """
    points = known.points + _shift(known.take(steady), seen, beam_shift)
    partners = _match(Sites(points, known.diameters), seen)
    # Each round's matches correct the turn and the scale, which brings sites further out within reach.
    for _ in range(4):
        if not (matched := partners >= 0).any():
            break
        before, after = points[partners[matched]], seen.points[matched]
        arms, turn = before - before.mean(), 1
        if len(arms) >= 4 and arms.std() > 50:
            turn = np.vdot(arms, after - after.mean()) / np.vdot(arms, arms)
        points = (points - before.mean()) * turn + after.mean()
        if matched.all():
            break
        partners = _match(Sites(points, known.diameters), seen)
        if np.count_nonzero(partners >= 0) == len(arms):
            break
    return points, partners


def _shift(known: Sites, seen: Sites, beam_shift: complex) -> complex:
    """The shift that explains the most sites. Damage does not heal, so a site that is gone has moved."""
    if not (len(known.points) and len(seen.points)):
        return 0
    jury = seen.take(np.argsort(-seen.diameters)[:JURY])

    def support(shift: complex) -> int:
        return int(np.count_nonzero(_match(Sites(known.points + shift, known.diameters), jury) >= 0))

    best, most, possible = 0j, support(0), min(len(known.points), len(jury.points))
    if most == possible:
        return best
    for shift in (beam_shift, *_proposals(known, jury.take(np.arange(min(ANCHORS, len(jury.points)))))):
        plausible = abs(shift) <= LONE_SHIFT or shift == beam_shift
        needed = max(1 if plausible else 3 if possible > 2 else 2, min(possible / 2, 6), most + 1)
        if (count := support(shift)) >= needed:
            best, most = shift, count
    return best


def _proposals(known: Sites, anchors: Sites) -> list[complex]:
    """The commonest offsets between sites of about the same size, and of equally common ones the shortest."""
    alike = abs(np.log(anchors.diameters[:, None] / known.diameters)) < 0.5
    offsets = (anchors.points[:, None] - known.points)[alike]
    bins, members, votes = np.unique(
        np.round(offsets / (2 * TOLERANCE)), return_inverse=True, return_counts=True
    )
    return [complex(offsets[members == n].mean()) for n in np.lexsort((abs(bins), -votes))[:PROPOSALS]]


def _match(known: Sites, seen: Sites) -> Pixels:
    partners = np.full(len(seen.points), -1)
    if not (len(known.points) and len(seen.points)):
        return partners
    # The radius counts too, or a site would take the identity of a small one that it has swallowed.
    first, second = (
        np.stack([sites.points.real, sites.points.imag, sites.diameters / 2], 1, dtype=np.float32)
        for sites in (seen, known)
    )
    distances, indices = cv2.batchDistance(first, second, cv2.CV_32F, normType=cv2.NORM_L2, K=1)
    distances, nearest = distances.ravel(), indices.ravel().astype(int)
    reach = np.maximum(np.maximum(seen.diameters, known.diameters[nearest]) / 2, TOLERANCE)
    close = np.flatnonzero(abs(seen.points - known.points[nearest]) <= reach)
    close = close[np.argsort(distances[close])]
    taken, closest = np.unique(nearest[close], return_index=True)
    partners[close[closest]] = taken
    return partners
