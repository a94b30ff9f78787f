"""Finds the taught board in a frame, at any rotation, and lays the frame over it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import CELL, grey, halved, moved, relief, resized, scaling

SEARCH_AREA = 160_000
"""Pixels of the board, at the scale at which it is looked for."""
MOST_SEARCHED = 1_500_000
LEAST_MATCHES = 8
SURE_MATCHES = 30
LEAST_AGREEMENT = 0.3
"""The share of the landmarks in view that must lie where one homography puts them."""
SURE_AGREEMENT = 0.6

Features = tuple[Pixels, Pixels]
"""Points, and their descriptors."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pose:
    """Where the board lies in a frame."""

    look: int
    """The taught photo that the frame is most like."""
    homography: Pixels
    """From the taught view to the frame."""
    flow: Pixels
    """How far each cell lies from there: parallax, lens distortion, placement, or a fault."""
    scatter: float
    """The flow of an ordinary landmark, in pixels of the view."""
    agreement: float


class Landmarks:
    """What one taught photo is recognised by."""

    def __init__(self, view: Pixels, inside: Pixels, search_scale: float) -> None:
        self._small = relief(resized(grey(view), search_scale)), resized(inside, search_scale)
        self.corners = _describe(cv2.ORB.create(1500, nlevels=4, edgeThreshold=16), *self._small)
        self.relief = relief(halved(grey(view)))
        points = cv2.goodFeaturesToTrack(self.relief, 600, 0.05, 4, mask=halved(inside), blockSize=5)
        self.points = np.empty((0, 2), np.float32) if points is None else points.reshape(-1, 2)

    @cached_property
    def blobs(self) -> Features:
        return _describe(cv2.SIFT.create(1500), *self._small)


class Aligner:
    """A view is a taught board in RGB, `scale` times as large as in its photo, and within `inside`."""

    def __init__(self, inside: Pixels, scale: float) -> None:
        self._inside, self._scale, self._size = inside, scale, inside.shape[::-1]
        self._search_scale = min(1.0, (SEARCH_AREA / np.count_nonzero(inside)) ** 0.5)
        self.looks: list[Landmarks] = []
        cells = np.meshgrid(*(np.arange(side // CELL) for side in self._size))
        self._grid = moved(np.dstack(cells), scaling(CELL))

    def learn(self, view: Pixels) -> None:
        self.looks.append(Landmarks(view, self._inside, self._search_scale))

    def find(self, rgb: Pixels) -> Pose | None:
        plane, best = grey(rgb), None
        for rough in self._guesses(plane):
            pose = self.refine(plane, rough)
            if pose and pose.scatter > 0.5:
                pose = self.refine(plane, pose.homography, pose.look)
            if pose and pose.agreement > (best.agreement if best else LEAST_AGREEMENT):
                best = pose
            if best and best.agreement > SURE_AGREEMENT:
                break
        return best

    def _guesses(self, plane: Pixels) -> Iterator[Pixels]:
        """ORB is quick. SIFT also copes with very different light and scale."""
        scale = min(self._scale * self._search_scale, (MOST_SEARCHED / plane.size) ** 0.5)
        small = relief(resized(plane, scale))
        for features in (cv2.ORB.create(600, nlevels=2, edgeThreshold=16), cv2.SIFT.create(1500)):
            seen = _describe(features, small)
            for look in self.looks:
                taught = look.corners if isinstance(features, cv2.ORB) else look.blobs
                if (rough := _match(taught, seen, features.defaultNorm())) is not None:
                    yield np.linalg.inv(scaling(scale)) @ rough @ scaling(self._search_scale)

    def refine(self, plane: Pixels, rough: Pixels, look: int | None = None) -> Pose | None:
        """From a homography that is right to a few pixels, against one look or else the most alike."""
        seen = relief(warped(plane, rough @ scaling(2), self.looks[0].relief.shape[::-1]))
        if look is None:
            look = int(np.argmin([cv2.norm(halved(each.relief), halved(seen)) for each in self.looks]))
        marks = self.looks[look].points
        if len(marks) >= LEAST_MATCHES:
            marks = marks[_within(moved(marks, rough @ scaling(2)), plane.shape)]
        if len(marks) < LEAST_MATCHES:
            return None
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        dis.setFinestScale(0)
        flow = dis.calc(self.looks[look].relief, seen, None)
        found = marks + flow[marks[:, 1].astype(int), marks[:, 0].astype(int)]
        fine, _ = cv2.findHomography(marks, found, cv2.RANSAC, 0.7, maxIters=300)
        if fine is None:
            return None
        errors = 2 * np.linalg.norm(moved(marks, fine) - found, axis=1)
        flowed = self._grid + 2 * cv2.medianBlur(halved(flow), 5)
        fine = scaling(2) @ fine @ scaling(0.5)
        return Pose(
            look=look,
            homography=rough @ fine,
            flow=moved(flowed, np.linalg.inv(fine)) - self._grid,
            scatter=float(np.median(errors)),
            agreement=float(np.mean(errors < 3)),
        )

    def overlay(self, rgb: Pixels, pose: Pose, give: float) -> Pixels:
        """The frame as a view, with each cell pulled home by up to `give` pixels."""
        source, to_source = _prefiltered(rgb, pose.homography)
        length = cv2.magnitude(*cv2.split(pose.flow))
        points = self._grid + pose.flow * np.minimum(give / (length + 1e-6), 1)[..., None]
        points = moved(points, to_source @ pose.homography)
        dense = cv2.resize(points, self._size)
        return cv2.remap(source, dense, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def shown(self, homography: Pixels, shape: tuple[int, ...]) -> Pixels:
        """The cells that lie within a frame of this shape."""
        return _within(moved(self._grid, homography), shape)


def warped(image: Pixels, homography: Pixels, size: Sequence[int]) -> Pixels:
    """The picture of `size` whose pixels `homography` takes into `image`."""
    source, to_source = _prefiltered(image, homography)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(source, to_source @ homography, size, None, flags, cv2.BORDER_REPLICATE)


def _describe(features: cv2.Feature2D, image: Pixels, mask: Pixels | None = None) -> Features:
    points, descriptors = features.detectAndCompute(image, mask)
    return np.array([point.pt for point in points], np.float32), descriptors


def _match(taught: Features, seen: Features, norm: int) -> Pixels | None:
    if min(len(taught[0]), len(seen[0])) < LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher(norm).knnMatch(seen[1], taught[1], k=2)
    clear = [(a.trainIdx, a.queryIdx) for a, b in pairs if a.distance < 0.85 * b.distance]
    if len(clear) < LEAST_MATCHES:
        return None
    here, there = taught[0][np.array(clear)[:, 0]], seen[0][np.array(clear)[:, 1]]
    similarity, kept = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=6)
    if similarity is None or kept.sum() < LEAST_MATCHES or not 0.1 < np.linalg.det(similarity[:, :2]) < 10:
        return None
    if kept.sum() >= SURE_MATCHES:
        homography, fitting = cv2.findHomography(here, there, cv2.RANSAC, 3, maxIters=300)
        if homography is not None and fitting.sum() > kept.sum():
            return homography
    return np.vstack([similarity, (0, 0, 1)])


def _prefiltered(image: Pixels, homography: Pixels) -> tuple[Pixels, Pixels]:
    """The image, halved until a warp by `homography` does not alias, and the homography into it."""
    step, scale = abs(np.linalg.det(homography[:2, :2] / homography[2, 2])) ** 0.5, 1.0
    while step * scale > 1.6 and min(image.shape[:2]) > 16:
        image, scale = cv2.pyrDown(image), scale / 2
    return image, np.diag([scale, scale, 1])


def _within(points: Pixels, shape: tuple[int, ...]) -> Pixels:
    xs, ys = points[..., 0], points[..., 1]
    return (xs >= 0) & (ys >= 0) & (xs <= shape[1] - 1) & (ys <= shape[0] - 1)
