"""What a tool adds to the field: noise, lift-off, offsets, and channels that fail."""

import cv2
import numpy as np

from inspectd.drivers.simulator.mfl.fields import ripple, spread
from inspectd.frame import Pixels


def carrier(rng: np.random.Generator, sensors: int, most: int = 8) -> Pixels:
    """Neighbouring sensors, which share an arm and a cable, and so their faults."""
    return np.asarray((rng.integers(sensors) + np.arange(rng.integers(1, most + 1))) % sensors)


def lift_off(rng: np.random.Generator, signal: Pixels, shift: float) -> None:
    """An arm rides up on debris and settles: its sensors read less of the wall, at another level."""
    sensors, samples = signal.shape
    since = np.arange(samples) - rng.uniform(-20, samples)
    if rng.random() < 0.5:
        lifted = (since > 0) * np.exp(-since.clip(0) / spread(rng, 25, 200))
    else:
        edge = spread(rng, 0.5, 12)
        lifted = (np.tanh(since / edge) - np.tanh((since - spread(rng, 70, 300)) / edge)) / 2
    rows = carrier(rng, sensors, sensors // 3) if rng.random() < 0.8 else np.arange(sensors)
    shift *= 1 if len(rows) < sensors else 0.25
    signal[rows] = signal[rows] * (1 - rng.uniform(0, 0.4) * lifted) + shift * lifted


def as_sensed(rng: np.random.Generator, field: Pixels) -> Pixels:
    """The field through any tool's sensors, whose noise has a deviation of about 1."""
    sensors, samples = field.shape
    signal = field * rng.normal(1, rng.uniform(0, 0.12), (sensors, 1)).astype(np.float32)
    if rng.random() < 0.3:  # Arms stand in two rings, whose distance is never quite corrected.
        behind = np.arange(sensors) // rng.choice((1, 2, 4, 8)) % 2 == 1
        signal[behind, 1:] = signal[behind, :-1]
    for _ in range(rng.poisson(0.5)):
        lift_off(rng, signal, rng.choice((-1, 1)) * spread(rng, 2, 30))
    noise: Pixels = rng.standard_normal(field.shape, np.float32)
    if rng.random() < 0.3:
        noise = cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.4, 1.2), sigmaY=rng.uniform(0.1, 0.8))
        noise = noise / noise.std()
    signal += noise * np.exp(rng.normal(0, rng.uniform(0, 0.25), (sensors, 1)))
    if rng.random() < 0.5:  # drift
        signal += spread(rng, 0.2, 2) * ripple(rng, field.shape, 0, spread(rng, 10, 80))
    if rng.random() < 0.3:  # vibration
        signal += spread(rng, 0.2, 1.5) * ripple(rng, field.shape, spread(rng, 8, 60), spread(rng, 0.5, 6))
    if rng.random() < 0.25:  # A bad contact holds its last reading, or jumps between levels.
        levels = np.cumsum(rng.random(samples) < spread(rng, 0.02, 0.5))
        jumps = rng.normal(0, spread(rng, 3, 60), samples + 1)[levels if rng.random() < 0.7 else levels % 2]
        signal[carrier(rng, sensors, 4)] += jumps
    for _ in range(rng.poisson(3) * (rng.random() < 0.3)):
        rows = carrier(rng, sensors, 4)
        signal[rows, rng.integers(samples)] += rng.normal(0, spread(rng, 8, 150), len(rows))
    return np.asarray(signal)


def any_dead(rng: np.random.Generator, shape: tuple[int, int]) -> Pixels:
    """Which readings are lost: whole channels, channels for a while, and every other or odd ones."""
    sensors, samples = shape
    dead = np.zeros(shape, bool)
    if rng.random() < 0.35:
        dead[carrier(rng, sensors, sensors // 3)] = True
    if rng.random() < 0.3:
        dead[rng.integers(sensors, size=rng.integers(1, 5))] = True
    if rng.random() < 0.3:
        start, end = np.sort(rng.integers(-samples // 2, samples * 3 // 2, 2)).clip(0)
        flicker = (np.arange(samples) % 2 == 0, rng.random(samples) < spread(rng, 0.03, 1))[rng.integers(2)]
        dead[carrier(rng, sensors, 4), start:end] |= flicker[start:end]
    return dead


def digitised(rng: np.random.Generator, signal: Pixels, dead: Pixels) -> Pixels:
    """In 8 or 12 bits, with either sign, an offset for each sensor, and 0 for a lost reading."""
    top, gain = (255, spread(rng, 0.35, 3)) if rng.random() < 0.6 else (4095, spread(rng, 2, 15))
    gain = min(gain, top / float(np.quantile(abs(signal[::2, ::2]), 0.97)) / rng.uniform(1.2, 3))
    offsets = top * rng.normal(rng.uniform(0.4, 0.6), rng.uniform(0, 0.05), (len(signal), 1))
    counts = (offsets + signal * gain * rng.choice((-1, 1))).round().clip(1, top)
    return np.asarray(counts * ~dead, np.uint8 if top == 255 else np.uint16)
