"""Any camera's frame as the RGB bytes that the networks take."""

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels


def colours(frame: Frame) -> Pixels:
    """H×W×3 bytes, from a grey or colour frame of any depth."""
    pixels = frame.pixels
    if pixels.dtype != np.uint8 or frame.full_scale != 255:
        pixels = pixels if pixels.dtype in (np.uint8, np.uint16) else pixels.astype(np.float32).clip(0)
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / frame.full_scale)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else np.ascontiguousarray(pixels)
