"""Decides which stretches of the strip can be judged at all."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.rail.head import MIN_LIGHT
from inspectd.pipelines.rail.strip import BLOCK, Strip

REASONS = ("too_dark", "saturated", "obscured", "blurred")
SHADOW = 0.2
"""A block with less than this share of the usual light is too dark, whatever its level."""
MAX_CLIPPED = 0.62
"""The share of the head's width at full scale. Pits still show on a running band that is clipped."""
MIN_LIKENESS = 0.3
MIN_SHARPNESS = 0.105
MIN_SHARPNESS_ALONG = 0.235
MIN_BLOCKS = 3
"""A shorter stretch is as likely a joint or a squat, and is left to the detector."""


class Stretch(NamedTuple):
    """Rows of the strip that cannot be judged."""

    start: int
    end: int
    reason: str


def unjudgeable(strip: Strip) -> list[Stretch]:
    length, width = strip.pixels.shape
    profiles = strip.pixels.reshape(-1, BLOCK, width).sum(1, dtype=np.uint16) / np.float32(BLOCK)
    head = profiles[:, strip.margin : width - strip.margin]
    light = np.sort(head)[:, head.shape[1] * 9 // 10]
    dark = light < max(MIN_LIGHT, SHADOW * np.sort(light)[len(light) * 3 // 4])
    clipped = (head >= 250).sum(1) > MAX_CLIPPED * head.shape[1]
    obscured = likeness(profiles) < MIN_LIKENESS
    blurred = (sharpness(profiles) < MIN_SHARPNESS) | (sharpness_along(strip.pixels) < MIN_SHARPNESS_ALONG)

    faults = np.array([dark, clipped, obscured, blurred])
    stretches, start = [], 0
    for is_bad, blocks in itertools.groupby((dark | clipped | obscured | blurred).tolist()):
        end = start + len(list(blocks))
        if is_bad and end - start >= min(MIN_BLOCKS, length // BLOCK):
            counts = faults[:, start:end].sum(1)
            reason = REASONS[int((counts >= counts.max() / 2).argmax())]
            stretches.append(Stretch(start * BLOCK, end * BLOCK, reason))
        start = end
    return stretches


def likeness(profiles: Pixels) -> Pixels:
    """Each block's correlation with the usual profile. Snow, leaves or a level crossing have another."""
    centred = profiles - profiles.mean(1, keepdims=True)
    usual = centred.mean(0)
    correlation: Pixels = centred @ usual / (np.sqrt((centred * centred).sum(1) * (usual @ usual)) + 1)
    return correlation


def sharpness(profiles: Pixels) -> Pixels:
    """Each block's fine curvature across the rail, as a share of the coarse. Noise has averaged out."""

    def curvature(lag: int) -> Pixels:
        bends = profiles[:, 2 * lag :] + profiles[:, : -2 * lag] - 2 * profiles[:, lag:-lag]
        size: Pixels = np.sqrt((bends * bends).mean(1))
        return size

    ratio: Pixels = curvature(2) / (curvature(8) + 0.01)
    return ratio


def sharpness_along(pixels: Pixels) -> float:
    """The change from row to row, as a share of that over 8 rows. A smear along the rail takes it to 1/8."""
    near, far = (cv2.norm(pixels[lag:], pixels[:-lag], cv2.NORM_L1) for lag in (1, 8))
    return near / far if far else 1
