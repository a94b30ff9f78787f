"""The leakage field of a magnetised wall, by the dipole model: poles lie where the thickness changes."""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels


def spread(rng: np.random.Generator, low: float, high: float) -> float:
    """A draw that is even on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def waves(shape: tuple[int, ...]) -> tuple[Pixels, Pixels]:
    """The wave numbers of `rfft2`, in radians a sensor and a sample."""
    across, along = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    return (2 * np.pi * across).astype(np.float32), (2 * np.pi * along).astype(np.float32)


def ripple(rng: np.random.Generator, shape: tuple[int, ...], sensors: float, samples: float) -> Pixels:
    """Noise of deviation 1 that is smooth over so many sensors and samples, and closes round the pipe."""
    across, along = waves(shape)
    gain = np.exp(-((across * sensors) ** 2 + (along * samples) ** 2).clip(max=60) / 2)
    noise = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape, np.float32)) * gain, shape)
    return np.asarray(noise / np.sqrt(np.mean(noise**2)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Probe:
    """How a tool's sensors see the wall."""

    mm_per_sample: float
    mm_per_sensor: float
    lift_off_mm: float
    tilt: float = 0
    """At 0 they read the axial field, with one peak over a pit. At π/2 the radial, with a peak and a dip."""
    bulk: float = 0
    """The share of the signal that follows the wall's thickness itself, and so has no side lobes."""

    def field(self, loss: Pixels) -> Pixels:
        """Over a map of lost wall, with a peak of 1. Poles of wave number k fade as exp(-k × lift-off)."""
        across, along = waves(loss.shape)
        along = along / self.mm_per_sample
        k = np.hypot(across / self.mm_per_sensor, along) + 1e-9
        faded = np.fft.rfft2(loss) * np.exp(-k * self.lift_off_mm)
        poles = along * (float(np.cos(self.tilt)) * along / k + 1j * float(np.sin(self.tilt)))
        return self._mixed(np.fft.irfft2(faded * poles, loss.shape), np.fft.irfft2(faded, loss.shape))

    def bead(self, off: Pixels, half_width: float) -> Pixels:
        """At `off` samples from the middle of a long weld, whose extra metal gives the opposite sign."""
        height = max(self.lift_off_mm / self.mm_per_sample, 0.7 * half_width)
        near, far = 1 / (off + half_width - 1j * height), 1 / (off - half_width - 1j * height)
        poles = ((near - far) * complex(np.exp(1j * self.tilt))).real
        return -self._mixed(poles, np.exp(-((off / half_width) ** 2).clip(max=60) / 2))

    def _mixed(self, leakage: Pixels, thickness: Pixels) -> Pixels:
        return _unit((1 - self.bulk) * _unit(leakage) + self.bulk * _unit(thickness))


def pit(rng: np.random.Generator, shape: tuple[int, ...], x: float, length: float, width: float) -> Pixels:
    """The depth of a patch of metal loss at sample `x`, anywhere round the pipe."""
    sensors, samples = shape
    across = (np.arange(sensors)[:, None] - rng.uniform(0, sensors) + sensors / 2) % sensors - sensors / 2
    across, along = 2 * across / width, 2 * (np.arange(samples) - x) / length
    along = along + across * rng.normal(0, 0.25)
    steepness = rng.choice((2, 2, 3, 5))
    depth = np.exp(-0.7 * (abs(along) ** steepness + abs(across) ** steepness).clip(max=60)).astype("f4")
    if min(length, width) > 3 and rng.random() < 0.4:
        grain = cv2.resize(rng.standard_normal((sensors // 3, samples // 4), np.float32), (samples, sensors))
        depth *= np.exp(0.3 * grain)
    return np.asarray(depth)


def _unit(field: Pixels) -> Pixels:
    return np.asarray(field / (abs(field).max() + 1e-20), np.float32)
