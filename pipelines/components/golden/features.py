"""Guesses where a board lies from matched features, at any rotation."""

from functools import cached_property

import cv2
import numpy as np

from inspectd.frame import Pixels

LEAST_MATCHES, SURE_MATCHES = 8, 30
DISTINCT = 0.85
"""A match counts if the runner-up is this much worse: boards are full of repeats."""


class Features:
    """Of one grey picture. ORB's corners are quick, and SIFT's blobs cope with other light and scale."""

    def __init__(self, plane: Pixels, mask: Pixels | None = None) -> None:
        self._plane, self._mask = plane, mask

    @cached_property
    def corners(self) -> tuple[Pixels, Pixels]:
        # The taught board, which has the mask, offers more points and scales than a frame needs to.
        count, levels = (500, 2) if self._mask is None else (1200, 4)
        return self._describe(cv2.ORB.create(count, nlevels=levels, edgeThreshold=16))

    @cached_property
    def blobs(self) -> tuple[Pixels, Pixels]:
        return self._describe(cv2.SIFT.create(1500))

    def _describe(self, kind: cv2.Feature2D) -> tuple[Pixels, Pixels]:
        points, descriptors = kind.detectAndCompute(self._plane, self._mask)
        return np.array([point.pt for point in points], np.float32), descriptors


def guess(taught: Features, seen: Features, quick: bool) -> Pixels | None:
    """A homography from the one picture to the other."""
    (here, known), (there, found) = (each.corners if quick else each.blobs for each in (taught, seen))
    if min(len(here), len(there)) < LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING if quick else cv2.NORM_L2).knnMatch(found, known, k=2)
    clear = np.array([(a.trainIdx, a.queryIdx) for a, b in pairs if a.distance < DISTINCT * b.distance])
    if len(clear) < LEAST_MATCHES:
        return None
    here, there = here[clear[:, 0]], there[clear[:, 1]]
    similarity, kept = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=6)
    if similarity is None or kept.sum() < LEAST_MATCHES or not 0.1 < np.linalg.det(similarity[:, :2]) < 10:
        return None
    if kept.sum() >= SURE_MATCHES:
        homography, fitting = cv2.findHomography(here, there, cv2.RANSAC, 3, maxIters=300)
        # A homography can mirror, and no board is its own mirror image.
        if homography is not None and fitting.sum() > kept.sum() and np.linalg.det(homography) > 0:
            return np.asarray(homography)
    return np.vstack([similarity, (0, 0, 1)])
