"""Takes the differences of light and focus out of two pictures of a board."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import grey, halved

CELLS = 6000
"""The light is measured in about this many cells."""
SHADE_CELLS = 13
"""A patch that is much narrower than this many cells is a difference, and not shade."""
BLACK = 24
"""The sum of a cell's channels below which it shows only noise."""
CLIPPED = 248
SAME_TONE = 8
KNOTS = np.array([0, 12, 28, 50, 80, 120, 170, 215, 255])
TONES = np.stack([np.interp(np.arange(256), KNOTS, knot) for knot in np.eye(len(KNOTS))], 1)
BENDS = np.diff(np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(KNOTS)[:, None], axis=0)
STIFFNESS = 300 * BENDS.T @ BENDS + 1e-4 * np.eye(len(KNOTS))
"""Keeps a tone curve straight through the tones that the board has little of."""
BLURS = (0.0, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)


def in_one_focus(taught: Pixels, seen: Pixels, valid: Pixels) -> tuple[Pixels, Pixels, float]:
    """Both pictures as soft as the softer, and the Gaussian sigma by which `seen` was the softer."""
    planes = [grey(taught), grey(seen)]
    inner = cv2.resize(valid, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST)
    crispness = [_crispness(plane, valid, inner) for plane in planes]
    crisper = int(crispness[1] > crispness[0])
    ladder = [-crispness[crisper]]
    while len(ladder) < len(BLURS) and ladder[-1] < -min(crispness):
        ladder.append(-_crispness(_soft(planes[crisper], BLURS[len(ladder)]), valid, inner))
    sigma = float(np.interp(-min(crispness), ladder, BLURS[: len(ladder)]))
    if crisper:
        return taught, _soft(seen, sigma), -sigma
    return _soft(taught, sigma), seen, sigma


def _soft(image: Pixels, sigma: float) -> Pixels:
    side = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma) if sigma > 0.35 else image


def _crispness(plane: Pixels, valid: Pixels, inner: Pixels) -> float:
    """Fine slopes over coarse ones, which the brightness does not change."""

    def slopes(plane: Pixels, mask: Pixels) -> float:
        pairs = (plane[2:, 2:], plane[:-2, :-2]), (plane[2:, :-2], plane[:-2, 2:])
        return sum(cv2.norm(a, b, cv2.NORM_L2, mask[1:-1, 1:-1]) for a, b in pairs)

    return slopes(plane, valid) / (slopes(halved(halved(plane)), inner) + 1)


def in_one_light(taught: Pixels, seen: Pixels, valid: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """Both pictures in the same tones, and a coarse map of the contrast that `seen` had, with 1 as taught.

    The darker one is brightened at each place, so that both clip alike and shade hides no difference.
    """
    step = max(round((valid.size / CELLS) ** 0.5), 1)
    size = valid.shape[1] // step, valid.shape[0] // step
    # Cells are sampled, since a mean over each would lose the extreme tones.
    before, after, sampled = (cv2.resize(image, size) for image in (taught, seen, valid))
    after = after.astype(np.float32)
    known = (sampled[..., None] == 255) & (after < CLIPPED)
    toned = before.astype(np.float32)
    shade = _shade(toned, after, known)
    for _ in range(2):
        errors = np.abs(toned * shade - after)
        alike = known & (errors <= SAME_TONE + 4 * errors[known].sum() / (np.count_nonzero(known) + 1))
        curves = _curves(before, after / shade, alike)
        toned = cv2.LUT(before, curves).astype(np.float32)
        shade = _shade(toned, after, known)
    low, high = np.percentile(before, (5, 95)).astype(int)
    slope = (np.ptp(curves[0, low : high + 1], axis=0).mean() + 1) / (high - low + 1)
    return _brightened(cv2.LUT(taught, curves), shade), _brightened(seen, 1 / shade), slope * shade.min(2)


def _brightened(image: Pixels, gain: Pixels) -> Pixels:
    gain = cv2.convertScaleAbs(np.maximum(gain, 1), alpha=48)
    return cv2.multiply(image, cv2.resize(gain, image.shape[1::-1]), scale=1 / 48)


def _curves(before: Pixels, after: Pixels, usable: Pixels) -> Pixels:
    """Matches tones by rank. A fit of pixel to pixel would flatten the contrast where the two differ."""
    curves = np.empty((1, 256, 3), np.uint8)
    for n in range(3):
        terms = TONES[np.sort(before[..., n][usable[..., n]])]
        wanted = np.sort(after[..., n][usable[..., n]])
        fit = np.linalg.solve(terms.T @ terms + STIFFNESS, terms.T @ wanted + STIFFNESS @ KNOTS)
        curves[0, :, n] = np.rint(np.maximum.accumulate(TONES @ fit)).clip(0, 255)
    return curves


def _shade(toned: Pixels, after: Pixels, known: Pixels) -> Pixels:
    """A gain for each channel. Brightness changes within a short way, and the light's colour only slowly."""
    weight = known.astype(np.float32)
    had, has = (cv2.transform(image * weight, np.ones((1, 3))) for image in (toned, after))
    is_known = had > BLACK
    ratio = np.log((has + BLACK / 4) / (had + BLACK / 4))
    ratio = np.where(is_known, ratio, _spread(ratio, is_known.astype(np.float32), SHADE_CELLS))
    middle = cv2.medianBlur(cv2.addWeighted(ratio, 80, ratio, 0, 128, dtype=cv2.CV_8U), SHADE_CELLS)
    gain = np.exp((cv2.blur(middle.astype(np.float32), (3, 3)) - 128) / 80)[..., None]
    cast = np.log((after + 1) / (gain * toned + 1))
    # A channel that is nearly black says nothing of the light, and nor does a fault.
    weight *= np.minimum(toned, after) ** 2 / (1 + (cast / 0.15) ** 2) / 1e4
    return np.asarray(gain * np.exp(_spread(cast, weight, 2 * SHADE_CELLS + 1)))


def _spread(values: Pixels, weight: Pixels, side: int) -> Pixels:
    """The weighted mean around each cell, or of all where nothing near has weight."""
    overall = (values * weight).sum((0, 1)) / (weight.sum((0, 1)) + 1e-3)
    nearby, support = (cv2.blur(plane, (side, side)) for plane in (values * weight, weight))
    return np.asarray((nearby + 0.005 * overall) / (support + 0.005), np.float32)
