"""Track as a few lines of NumPy draw it: flat tones and noise, with none of the simulator's shading."""

import cv2
import numpy as np


def plain_track(seed, size=(480, 640)):
    """A picture, and the width of the head that runs through its middle."""
    rng = np.random.default_rng(seed)
    height, width = size
    sideways, turn = bool(rng.integers(2)), np.radians(rng.uniform(-8, 8)) * (rng.random() < 0.5)
    y, x = np.mgrid[:height, :width].astype(np.float32) - np.float32([height / 2, width / 2])[:, None, None]
    across, along = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    if sideways:
        across, along = along, across
    head = rng.uniform(0.05, 0.3) * size[not sideways]
    steel, ballast, stone = rng.uniform(150, 225), rng.uniform(30, 100), rng.choice((1, 3, 9))

    stones = rng.standard_normal((height // stone, width // stone), np.float32)
    pixels = ballast + rng.uniform(5, 30) * cv2.resize(stones, (width, height))
    pitch = rng.uniform(0.2, 0.8) * size[sideways]
    pixels[(along / pitch + rng.random()) % 1 < rng.uniform(0.2, 0.42)] = rng.uniform(90, 235)
    if rng.random() < 0.4:
        pixels[abs(across) < head * rng.uniform(0.9, 1.1)] = steel * rng.uniform(0.2, 0.5)
    on_head = abs(across) < head / 2
    pixels[on_head] = steel * (1 - rng.choice((0, 0.25)) * (2 * across[on_head] / head) ** 2)
    pixels += rng.uniform(1, 8) * rng.standard_normal(size, np.float32)
    return pixels.clip(0, 255).astype(np.uint8), head
