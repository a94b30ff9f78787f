"""Removes all that is not in the plate: the unit, the frame rate, the lamps, emissivity and fixed pattern.

Sound material cools along one curve, which each pixel shows with its own gain and offset. What is left
of a pixel's curve once those two are fitted comes from beneath the surface, or is noise.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.thermography.cooling import Cooling, NotInspectable

WINDOWS = 8
"""Spans of the cooling, even in the logarithm of time, because depth goes with its square root."""
DELAYS = np.array([0.02, 0.07, 0.2, 0.6, 1.8])
"""Depth² / diffusivity, as shares of the shot's length."""
LEAST_HEATING = 0.15
"""As a share of the best-heated places."""
LEAST_SNR = 6
"""A pixel's fall in temperature over its noise."""
FLOOR = 0.003
"""The share of the rise below which a difference means nothing, however good the camera."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Departures:
    """How each pixel departs from sound material."""

    layers: Pixels
    """H×W×(3 + WINDOWS), as shares of the best-heated places' fall: the residuals, the gain and the offset.

    The cold frames' residual is first, and all are scaled so that temporal noise is alike in each.
    """
    mix: Pixels
    """The matrix that makes the windows themselves of the layers."""
    floor: Pixels
    """For each residual, the least deviation to assume."""
    signatures: Pixels
    """(1 + WINDOWS)×DELAYS: what a warm defect at each depth adds to the windows."""
    fall: Pixels
    """H×W: the fall in the shot's own unit, also beyond the plate."""
    clipped: Pixels
    """H×W: where the camera's range cut the cooling off."""
    heated: Pixels
    """H×W: where the plate was heated."""
    judged: Pixels
    """H×W: where it was also well recorded."""
    dead: Pixels
    """H×W: single pixels that do not follow their neighbours, and were filled in from them."""


def departures(cooling: Cooling) -> Departures:
    spans = [cooling.cold, *_windows(cooling)]
    means = np.stack([_mean(cooling, span, cooling.levels[cooling.hot[-1]]) for span in spans])
    broken = ~(np.abs(means) < 1e30).all(0)
    means[:, broken] = 0
    fall = means[1] - means[-1]
    typical = cv2.medianBlur(fall, 5)
    best = float(np.quantile(typical[::2, ::2], 0.98))
    heated = typical > max(LEAST_HEATING * best, LEAST_SNR * cooling.noise)
    dead = broken | (np.abs(fall - typical) > 0.5 * np.abs(typical) + 4 * cooling.noise)
    clipped = _clipped(cooling)
    judged = cv2.medianBlur((heated & ~dead & ~clipped).astype(np.uint8), 5)
    # Pixels on an edge mix the plate with what is behind it.
    judged = cv2.erode(judged, np.ones((3, 3), np.uint8)) > 0
    if np.count_nonzero(sound := judged & ~dead & (fall > 0)) < 100:
        raise NotInspectable("saturated" if clipped.mean() > 0.3 else "not_heated")

    picks = np.flatnonzero(sound)[:: np.count_nonzero(sound) // 4000 + 1]
    curves = means.reshape(len(spans), -1)[:, picks]
    curve = np.median((curves - curves[-1]) / fall.ravel()[picks], axis=1)
    weights = np.sqrt([len(span) for span in spans])
    model = np.stack([curve, np.ones_like(curve)], 1) * weights[:, None]
    fit = np.linalg.pinv(model)
    solve = np.vstack([np.eye(len(spans)) - model @ fit, fit]) * weights / best
    solved = np.tensordot(means, solve.astype(np.float32), (0, 1))
    if (dead & judged).any():
        for n in range(solved.shape[2]):
            np.copyto(solved[..., n], cv2.medianBlur(solved[..., n].copy(), 5), where=dead)
    solved *= judged[..., None]
    ages = np.array([np.interp(span, cooling.hot, cooling.ages).mean() for span in spans[1:]])[:, None]
    signatures = np.exp(-DELAYS * cooling.ages[-1] / ages) * cooling.ages[-1] / ages
    return Departures(
        layers=solved,
        mix=np.vstack([np.eye(len(spans)), model.T]).astype(np.float32),
        # About a sixth of the fall is still to come when a shot ends.
        floor=FLOOR * (curve.clip(0) + 0.16) * weights.clip(1),
        signatures=np.vstack([0 * DELAYS, signatures]) * weights[:, None],
        fall=typical,
        clipped=clipped,
        heated=heated,
        judged=judged,
        dead=dead,
    )


def mended_frames(cooling: Cooling, shot: Departures) -> Pixels:
    """The hot frames as floats, each less its level, with dead pixels filled in and the rest at zero."""
    frames = np.empty((len(cooling.hot), *shot.judged.shape), np.float32)
    mend = (shot.dead & shot.judged).any()
    for image, number in zip(frames, cooling.hot, strict=True):
        image[:] = _mean(cooling, np.array([number]), cooling.levels[number])
        missing = ~(np.abs(image) < 1e30)
        image[missing] = 0
        if mend or missing.any():
            np.copyto(image, cv2.medianBlur(image, 5), where=shot.dead | missing)
        image *= shot.judged
    return frames


def _windows(cooling: Cooling) -> list[Pixels]:
    ages, count = cooling.ages, len(cooling.hot)
    ends = np.searchsorted(ages, np.geomspace(max(ages[0], ages[-1] / 100), ages[-1], WINDOWS + 1)[1:-1])
    least = np.arange(1, WINDOWS)  # No window is empty.
    return np.split(cooling.hot, np.maximum.accumulate((ends - least).clip(0, count - WINDOWS)) + least)


def _mean(cooling: Cooling, span: Pixels, zero: float) -> Pixels:
    """Of these frames, less `zero`. A missing sample follows its frame's level."""
    total = np.zeros(cooling.stack.shape[1:], np.float32)
    if not len(span):
        return total
    seen: Pixels | int = len(span)
    with np.errstate(invalid="ignore", over="ignore"):
        for number in span:
            image = np.subtract(cooling.stack[number], cooling.levels[number], dtype=np.float32)
            if cooling.stack.dtype.kind == "f" and not (finite := np.isfinite(image)).all():
                image[~finite], seen = 0, seen - (~finite).astype(np.float32)
            total += image
        return total / seen + np.float32(cooling.levels[span].mean() - zero)


def _clipped(cooling: Cooling) -> Pixels:
    """Pixels that are stuck at the top of the range as the cooling starts, or at zero before it ends."""
    stack, hot = cooling.stack, cooling.hot
    clipped: Pixels = (stack[hot[0]] == cooling.ceiling) & (stack[hot[0] - 1] == cooling.ceiling)
    if stack.dtype.kind == "u":
        clipped |= (stack[hot[-1]] == 0) & (stack[hot[len(hot) // 2]] == 0)
    return clipped
