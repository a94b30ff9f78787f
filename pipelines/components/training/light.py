"""Shows a view as another solder mask, lamp and camera would."""

import cv2
import numpy as np

from inspectd.frame import Pixels

MASKS = np.array([(1.2, -1, -0.2), (-0.2, -0.5, 1.2), (0, -1, 0), (1.6, 0.6, 1.4), (1.1, 0, -0.3)])
"""What turns green to red, blue, black, white and yellow, for each count by which a pixel is green."""
LEVELS = np.arange(256) / 255


def relit(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Hues are kept but for green, because little else tells a chip capacitor from a resistor."""
    red, green, blue = cv2.split(rgb)
    greenness = cv2.subtract(green, cv2.max(red, cv2.subtract(blue, green // 4)))
    mask = MASKS[rng.integers(len(MASKS))] + rng.normal(0, 0.2, 3) if rng.random() < 0.4 else np.zeros(3)
    saturation = np.exp(rng.normal(0, 0.25))
    colours = saturation * np.eye(3) + (1 - saturation) / 3
    colours *= np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, (3, 1)))
    haze = rng.normal(0, 8) + rng.normal(0, 2.5, 3) + (rng.uniform(0, 45) if rng.random() < 0.15 else 0)
    mixing = np.column_stack([colours * (1 - haze[:, None] / 255), colours @ mask, haze])
    rgb = cv2.transform(cv2.merge([red, green, blue, greenness]), mixing)
    rgb = cv2.LUT(rgb, (255 * LEVELS ** np.exp(rng.normal(0, 0.2))).round().astype(np.uint8))
    if (focus := rng.random()) < 0.35:
        soft = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1))
        rgb = soft if focus < 0.22 else cv2.addWeighted(rgb, 2, soft, -1, 0)
    if rng.random() < 0.25:
        noise = rng.integers(0, 256, rgb.shape, np.uint8)
        rgb = cv2.addWeighted(rgb, 1, noise, gain := rng.uniform(0, 0.08), -128 * gain)
    return rgb
