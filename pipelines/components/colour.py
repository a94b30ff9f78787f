"""Any camera's frame as the RGB bytes that the networks take."""

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels


def colours(frame: Frame) -> Pixels:
    pixels = frame.pixels
    if pixels.dtype != np.uint8 or frame.full_scale != 255:
        pixels = cv2.convertScaleAbs(
            np.nan_to_num(pixels.astype(np.float32)).clip(0), alpha=255 / frame.full_scale
        )
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels
