import numpy as np


def sequence(*levels, noise=5.0, seed=0):
    """Infrared frames, in counts of 10 mK above a plate at 20 °C."""
    rises = np.concatenate(levels).reshape(-1, 1, 1)
    return np.rint(29315 + rises + np.random.default_rng(seed).normal(0, noise, (len(rises), 24, 32))).astype(
        "u2"
    )


def cold(count):
    return np.zeros(count)


def cooling(count=54, rise=1000):
    return rise / np.sqrt(np.arange(1, count + 1))
