"""Plain frames with sites at known places, drawn independently of the simulator."""

import cv2
import numpy as np

from inspectd.frame import Frame


def picture(sites=(), *, size=(320, 320), level=0.4, noise=0.015, margin=0, shift=(0, 0), seed=0):
    """Shares of the full scale. A site is x, y, diameter and its peak in deviations of the noise."""
    rng = np.random.default_rng(seed)
    ys, xs = np.mgrid[: size[0], : size[1]].astype(np.float32)
    xs, ys = xs - shift[0], ys - shift[1]
    grain = cv2.GaussianBlur(rng.standard_normal(size, np.float32), (0, 0), 0.7)
    image = level + noise * grain / grain.std()
    for x, y, diameter, strength in sites:
        image += strength * noise * (0.5 - 0.5 * np.tanh(np.hypot(xs - x, ys - y) - diameter / 2))
    if margin:
        depth = np.minimum(np.minimum(xs, size[1] - xs), np.minimum(ys, size[0] - ys)) - margin
        image *= 0.5 + 0.5 * np.tanh(depth / 2)
    return image + 0.02 + 0.001 * rng.standard_normal(size, np.float32)


def frame(image):
    return Frame(pixels=np.rint(image.clip(0, 1) * 4095).astype(np.uint16), full_scale=4095)


def shot(*arguments, **keys):
    return frame(picture(*arguments, **keys))


def centres(findings):
    return sorted((finding.measures["x_px"], finding.measures["y_px"]) for finding in findings)
