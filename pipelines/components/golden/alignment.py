"""Finds the taught board in a frame, and lays the frame over it."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.features import LEAST_MATCHES, Features, guess
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import CELL, grey, halved, moved, relief, resized, scaling

SEARCH_AREA = 160_000
"""Pixels of the board, at the scale at which it is looked for."""
MOST_SEARCHED = 1_500_000
LEAST_AGREEMENT, SURE_AGREEMENT = 0.3, 0.55
STILL = 0.18
"""Up to this scatter the board is flat to the camera, and nothing has to be pulled home."""
LEAN_PER_SCATTER = 9
"""Tall parts lean with the viewpoint by about this many times the flow of an ordinary landmark."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pose:
    """Where the board lies in a frame."""

    look: int
    """The taught photo that the frame is most like."""
    homography: Pixels
    """From the taught view to the frame."""
    flow: Pixels | None
    """How far each cell lies from there: parallax, lens distortion, placement, or a fault."""
    scatter: float
    """The flow of an ordinary landmark, in pixels of the view."""
    agreement: float
    """The share of the landmarks in the frame that lie where the homography puts them."""

    @property
    def lean(self) -> float:
        """How far parallax may have moved a part, in pixels of the view."""
        return LEAN_PER_SCATTER * max(self.scatter - STILL, 0)


class Landmarks:
    """What one taught photo is recognised by."""

    def __init__(self, plane: Pixels, inside: Pixels, search_scale: float) -> None:
        self.features = Features(relief(resized(plane, search_scale)), resized(inside, search_scale))
        self.relief = relief(halved(plane))
        # Spread evenly, so that no one part holds most of them and takes the board with it.
        spacing = (np.count_nonzero(inside) / 4 / 900) ** 0.5
        points = cv2.goodFeaturesToTrack(self.relief, 400, 0.05, spacing, mask=halved(inside), blockSize=5)
        self.points = np.reshape(points if points is not None else [], (-1, 2)).astype(np.float32)


class Aligner:
    """A view is a taught board in RGB, `scale` times as large as in its photo, and within `inside`."""

    def __init__(self, inside: Pixels, scale: float) -> None:
        self._inside, self._scale, self._size = inside, scale, inside.shape[::-1]
        self._search_scale = min(1.0, (SEARCH_AREA / np.count_nonzero(inside)) ** 0.5)
        cells = np.meshgrid(*(np.arange(side // CELL) for side in self._size))
        self._grid = moved(np.dstack(cells), scaling(CELL))
        self.looks: list[Landmarks] = []

    def learn(self, view: Pixels) -> None:
        self.looks.append(Landmarks(grey(view), self._inside, self._search_scale))

    def find(self, photo: Photo, thorough: bool = True) -> Pose | None:
        best = None
        for rough in self._guesses(photo, thorough):
            pose = self.refine(photo, rough)
            if pose and pose.agreement > (best.agreement if best else LEAST_AGREEMENT):
                best = pose
            if best and best.agreement > SURE_AGREEMENT:
                break
        return best

    def _guesses(self, photo: Photo, thorough: bool) -> Iterator[Pixels]:
        scale = min(self._scale * self._search_scale, (MOST_SEARCHED / np.prod(photo.shape)) ** 0.5)
        small, to_small = photo.shrunk(scale)
        seen = Features(relief(small))
        for quick in (True, False) if thorough else (True,):
            for look in self.looks:
                if (rough := guess(look.features, seen, quick)) is not None:
                    yield np.linalg.inv(to_small) @ rough @ scaling(self._search_scale)

    def refine(self, photo: Photo, rough: Pixels, look: int | None = None) -> Pose | None:
        """From a homography that is right to a few pixels, against one look or else the most alike."""
        pose = self._fit(photo, rough, look, dense=False)
        return self._fit(photo, pose.homography, look, dense=True) if pose and pose.lean else pose

    def _fit(self, photo: Photo, rough: Pixels, look: int | None, dense: bool) -> Pose | None:
        seen = relief(halved(photo.warped(rough, self._size, in_grey=True)))
        if look is None:
            look = int(np.argmin([cv2.norm(halved(each.relief), halved(seen)) for each in self.looks]))
        taught, marks = self.looks[look].relief, self.looks[look].points
        marks = marks[photo.holds(moved(marks, rough @ scaling(2)))]
        if len(marks) < LEAST_MATCHES:
            return None
        if dense:
            flow = _dense_flow(taught, seen)
            found = marks + flow[marks[:, 1].astype(int), marks[:, 0].astype(int)]
        else:
            found = cv2.calcOpticalFlowPyrLK(taught, seen, marks, marks.copy(), winSize=(9, 9), maxLevel=2)[0]
        fine, _ = cv2.findHomography(marks, found, cv2.RANSAC, 0.7, maxIters=300)
        if fine is None:
            return None
        errors = 2 * np.linalg.norm(moved(marks, fine) - found, axis=1)
        low, middle = np.quantile(errors, (0.25, 0.5))
        fine, leftover = scaling(2) @ fine @ scaling(0.5), None
        if dense:
            leftover = (
                moved(self._grid + 2 * cv2.medianBlur(halved(flow), 5), np.linalg.inv(fine)) - self._grid
            )
        return Pose(
            look=look,
            homography=rough @ fine,
            flow=leftover,
            scatter=float(min(middle, 2.5 * low)),  # A large fault raises the middle.
            agreement=float(np.mean(errors < 3)),
        )

    def overlay(self, photo: Photo, pose: Pose) -> Pixels:
        """The frame as a view, with each cell pulled home by as much as parallax explains."""
        if pose.flow is None or not pose.lean:
            return photo.warped(pose.homography, self._size)
        length = cv2.magnitude(pose.flow[..., 0].copy(), pose.flow[..., 1].copy())
        pulled = self._grid + pose.flow * np.minimum(pose.lean / (length + 1e-6), 1)[..., None]
        return photo.remapped(pose.homography, pulled, self._size)

    def shown(self, photo: Photo, homography: Pixels) -> Pixels:
        """The cells that lie within the frame."""
        return photo.holds(moved(self._grid, homography))


def _dense_flow(taught: Pixels, seen: Pixels) -> Pixels:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    # Patches 4 pixels apart would take half of the comparison's time on a 5 MP frame.
    search.setPatchStride(4 if taught.size < 100_000 else 7)
    search.setGradientDescentIterations(8)
    return search.calc(taught, seen, np.empty(0, np.float32))
