"""Decides which stretches of the strip can be judged at all."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.rail.head import CLIPPED, MIN_LIGHT
from inspectd.pipelines.rail.strip import BLOCK, Strip, column_levels

REASONS = ("too_dark", "saturated", "obscured", "blurred")
SHADOW = 0.2
"""A block with less than this share of the usual light is too dark, whatever its level."""
MAX_CLIPPED = 0.58
"""The share of the head's width at full scale. Pits still show on a running band that is clipped."""
WASHED_OUT = 190
MIN_LIKENESS = 0.3
MIN_CHANGE = 0.06
MIN_SHARPNESS = 0.105
MIN_SHARPNESS_ALONG = 0.245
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
    # Overexposure lights the foot too, which then counts as head and dilutes the share.
    is_washed_out = (head.mean(1) > WASHED_OUT) & (strip.margin > 0)
    clipped = (head >= CLIPPED).mean(1) > np.where(is_washed_out, MAX_CLIPPED / 2, MAX_CLIPPED)
    obscured = likeness(profiles) < MIN_LIKENESS
    if obscured.any():
        # A flat head has no profile but its margins, and those change with each bright sleeper.
        usual = column_levels(strip.pixels)[strip.margin : width - strip.margin]
        obscured &= np.abs(head - usual).mean(1) > MIN_CHANGE * usual.mean()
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


def blanked(pixels: Pixels, stretches: Sequence[Stretch]) -> Pixels:
    """The strip with plain rail in place of the stretches, and of the blocks in which they end."""
    clear = np.ones(len(pixels), bool)
    for start, end, _ in stretches:
        clear[max(start - BLOCK, 0) : end + BLOCK] = False
    plain = column_levels(pixels[clear] if clear.any() else pixels).astype(np.uint8)
    return np.where(clear[:, None], pixels, plain)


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
    """The change from row to row, as a share of that over 8 rows. A smear along the rail takes it to 1/8.

    So does the edge of a joint or a shadow, which is why the typical block counts and not the sum.
    """
    blocks = pixels.reshape(-1, BLOCK * pixels.shape[1])
    span = blocks.shape[1] // 2
    near, far = (
        cv2.absdiff(blocks[:, :span], blocks[:, lag : lag + span]).sum(1, dtype=np.uint32)
        for lag in (pixels.shape[1], span)
    )
    return float(np.sort((near + 1) / (far + 1))[len(blocks) // 2])
