"""What the detector sees: the image at half size, less its background, in units of the local clutter.

Gain, offset and bit depth cancel out, and so does most of the difference between one clutter and another.
"""

import itertools

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels

BINNING = 2
MULTIPLE = 16
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
SQUARE = np.ones((11, 11), np.uint8)
"""Wider than most sites: 44 pixels of the frame, at a quarter of its size."""


def grey(frame: Frame) -> Pixels:
    """One plane of a type that OpenCV takes, in which no single pixel stands out from all its neighbours."""
    pixels = frame.pixels
    if pixels.ndim == 3:
        # A laser has one colour, so the brightest channel holds its light and is the first to saturate.
        pixels = np.maximum.reduce(list(np.moveaxis(pixels, 2, 0)[:3]))
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0).clip(-1e12, 1e12).astype(np.float32)
    return cv2.max(cv2.min(pixels, cv2.dilate(pixels, NEIGHBOURS)), cv2.erode(pixels, NEIGHBOURS))


def binned(image: Pixels) -> Pixels:
    """Half the size, as floats, and mirrored below and to the right up to a multiple of `MULTIPLE`."""
    below, right = (-side % (BINNING * MULTIPLE) for side in image.shape)
    padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)
    return shrunk(padded.astype(np.float32, copy=False), BINNING)


def shrunk(image: Pixels, factor: int) -> Pixels:
    """The means of blocks. `factor` is a power of two, since OpenCV halves faster than it quarters."""
    for _ in range(factor.bit_length() - 1):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def planes(half: Pixels) -> Pixels:
    """Three views of a `binned` image as 3×H×W bytes, each for the sites that the others show badly."""
    levels = [half]
    for _ in range(4):
        levels.append(cv2.pyrDown(levels[-1]))
    _, quarter, eighth, _, coarsest = levels
    bands = [fine - cv2.pyrUp(coarse) for fine, coarse in itertools.pairwise(levels[:4])]
    least = 1e-4 * abs(float(coarsest.mean())) + 1e-12
    gains = [_gain(band, block, least) for band, block in zip(bands, (8, 4, 4), strict=True)]
    fine, middle, coarse = (band * _like(gain, band) for band, gain in zip(bands, gains, strict=True))

    # Small sites: each octave counts by how quiet it is, whatever the grain of the clutter.
    whitened = 0.5 * fine + cv2.pyrUp(middle + cv2.pyrUp(coarse))
    # Sites at the aperture's edge, which openings and closings follow, and a blur does not.
    background: Pixels = cv2.erode(cv2.dilate(cv2.erode(quarter, SQUARE), SQUARE, iterations=2), SQUARE)
    background += cv2.dilate(cv2.erode(cv2.dilate(quarter, SQUARE), SQUARE, iterations=2), SQUARE)
    edged = half - cv2.pyrUp(background * 0.5)
    edged *= _like(gains[1], half)
    # Large sites, and sites on a slope. Blurring the remainder again follows the beam's curvature.
    blurred: Pixels = cv2.GaussianBlur(coarsest, (0, 0), 0.8)
    blurred += cv2.GaussianBlur(coarsest - blurred, (0, 0), 0.8)
    wide = (eighth - cv2.pyrUp(cv2.pyrUp(blurred))) * _like(gains[2], eighth)
    return np.stack([_bytes(whitened, 10), _bytes(edged, 24), cv2.pyrUp(cv2.pyrUp(_bytes(wide, 24)))])


def _gain(band: Pixels, block: int, least: float) -> Pixels:
    """One over the band's local amplitude. The median keeps sites and edges from counting as clutter."""
    amplitude = cv2.blur(cv2.medianBlur(shrunk(np.abs(band), block), 5), (3, 3))
    gain: Pixels = 1 / np.maximum(amplitude, 0.1 * float(amplitude.mean()) + least)
    return gain


def _like(small: Pixels, large: Pixels) -> Pixels:
    return cv2.resize(small, large.shape[::-1])


def _bytes(values: Pixels, knee: float) -> Pixels:
    """Linear up to about `knee`, and then flattening out, so that a strong site keeps its shape."""
    work = values * values
    work += knee**2
    np.divide(values, np.sqrt(work, out=work), out=work)
    return cv2.convertScaleAbs(work, alpha=127, beta=128)
