"""Takes the differences of light and focus out of two pictures of a board."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import grey, halved

CELLS = 6000
"""The light is measured in about this many cells."""
SHADE_CELLS = 17
"""A patch that is much narrower than this many cells is a difference, and not shade."""
BLACK = 8
"""Grey levels that are added before a ratio is taken, so that noise in the dark counts for little."""
CLIPPED = 248
SAME_TONE = 8
RAMP = np.linspace(0, 1, 256)
TONES = np.stack([RAMP**0, RAMP, RAMP**2, RAMP**0.5], 1)
STIFFNESS = np.diag([0.01, 1e-6, 0.03, 0.03])
"""Keeps the curve near a plain gain for tones that the board has little of."""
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
    before, after, known = (cv2.resize(image, size) for image in (taught, seen, valid))
    after = after.astype(np.float32)
    known = np.dstack([known == 255] * 3)
    known &= after < CLIPPED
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
    return _brightened(cv2.LUT(taught, curves), shade), _brightened(seen, 1 / shade), slope * shade.max(2)


def _brightened(image: Pixels, gain: Pixels) -> Pixels:
    gain = cv2.convertScaleAbs(np.maximum(gain, 1), alpha=64)
    return cv2.multiply(image, cv2.resize(gain, image.shape[1::-1]), scale=1 / 64)


def _curves(before: Pixels, after: Pixels, usable: Pixels) -> Pixels:
    """Matches tones by rank. A fit of pixel to pixel would flatten the contrast where the two differ."""
    curves = np.empty((1, 256, 3), np.uint8)
    for n in range(3):
        terms = TONES[np.sort(before[..., n][usable[..., n]])]
        wanted = np.sort(after[..., n][usable[..., n]]) / 255
        fit = np.linalg.solve(terms.T @ terms + STIFFNESS, terms.T @ wanted + STIFFNESS[1])
        curves[0, :, n] = np.rint(255 * np.maximum.accumulate(TONES @ fit)).clip(0, 255)
    return curves


def _shade(toned: Pixels, after: Pixels, known: Pixels) -> Pixels:
    ratio = np.log((after + BLACK) / (toned + BLACK))
    weight, wide = known.astype(np.float32), (SHADE_CELLS, SHADE_CELLS)
    overall = (ratio * weight).sum((0, 1)) / (weight.sum((0, 1)) + 1)
    nearby = (cv2.blur(ratio * weight, wide) + 0.01 * overall) / (cv2.blur(weight, wide) + 0.01)
    ratio = np.where(known, ratio, nearby)
    middle = cv2.medianBlur(cv2.addWeighted(ratio, 80, ratio, 0, 128, dtype=cv2.CV_8U), SHADE_CELLS)
    return np.exp((cv2.blur(middle.astype(np.float32), (5, 5)) - 128) / 80)
