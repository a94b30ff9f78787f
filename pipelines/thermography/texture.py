"""What is usual on a plate, estimated so that neither its defects nor what lies beyond it have a say.

Images are H×W or H×W×layers, and `judged` is the H×W mask of the plate.
"""

from functools import lru_cache

import cv2
import numpy as np

from inspectd.frame import Pixels

CELL_PX = 8


def picks(image: Pixels, judged: Pixels) -> Pixels:
    """A few thousand of the plate's pixels, evenly spread."""
    places = np.flatnonzero(judged)
    chosen: Pixels = image[np.unravel_index(places[:: (len(places) // 3000) | 1], judged.shape)]
    return chosen


def blurred(image: Pixels, judged: Pixels, sigma: float) -> Pixels:
    """A Gaussian blur."""
    if judged.all():
        return cv2.GaussianBlur(image, (0, 0), sigma)
    weight = judged.astype(np.float32).reshape(judged.shape + (1,) * (image.ndim - 2))
    total = cv2.GaussianBlur(image * weight, (0, 0), sigma)
    mean: Pixels = total * (weight / cv2.GaussianBlur(weight, (0, 0), sigma).reshape(weight.shape).clip(1e-3))
    return mean


def deviation(values: Pixels) -> Pixels:
    """Of each column about zero, as the median gives it."""
    spread: Pixels = 1.48 * _median(np.abs(values))
    return spread


def _median(values: Pixels) -> Pixels:
    """Of each column. NumPy sorts rows with SIMD, and finds a median without."""
    rows = np.sort(np.ascontiguousarray(values.T))
    middle: Pixels = (rows[..., (len(values) - 1) // 2] + rows[..., len(values) // 2]) / 2
    return middle


def shrunk(image: Pixels, size: tuple[int, ...]) -> Pixels:
    # OpenCV averages areas of at most four channels at once.
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([shrunk(image[..., :4], size), shrunk(image[..., 4:], size)])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def flattened(layers: Pixels, judged: Pixels) -> Pixels:
    """Less the quadratic surface that fits most of the plate."""
    terms = _quadratic(judged.shape)
    known, values = picks(terms, judged).astype(np.float64), picks(layers, judged)
    errors = values - _median(values)
    for _ in range(3):
        energy = np.einsum("ij,ij->i", errors, errors)
        sound = energy <= np.sort(energy)[int(0.65 * (len(energy) - 1))]
        usual = known.T * sound
        fit = np.linalg.lstsq(usual @ known, usual @ values, rcond=1e-8)[0]
        errors = values - known @ fit
    flat: Pixels = terms @ fit.astype(np.float32)
    np.subtract(layers, flat, out=flat)
    flat[~judged] = 0
    return flat


@lru_cache(maxsize=4)  # The levels of one camera's pyramid.
def _quadratic(shape: tuple[int, int]) -> Pixels:
    y, x = np.indices(shape, np.float32) / np.float32(max(shape)) - 0.5
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 2)


def background(layers: Pixels, judged: Pixels) -> Pixels:
    """The smooth part of `flattened` layers. It follows the lamps, and passes over smaller defects."""
    cells = tuple(max(side // CELL_PX, 1) for side in judged.shape[::-1])
    share = shrunk(judged.astype(np.float32), cells).clip(0.01)
    coarse = np.atleast_3d(shrunk(layers, cells)) / share[..., None]
    weight = share
    # The same cells are left out of every layer: a median of each would change their proportions.
    for _ in range(2):
        smooth = np.atleast_3d(cv2.GaussianBlur(coarse * weight[..., None], (0, 0), 1.3))
        smooth /= cv2.GaussianBlur(weight, (0, 0), 1.3)[..., None]
        errors = np.abs(coarse - smooth)[share > 0.01]
        energy = np.linalg.norm((coarse - smooth) / (_median(errors) + 1e-9), axis=2)
        weight = share / (1 + (energy / (4 * np.median(energy[share > 0.01]) + 1e-9)) ** 2).clip(max=5)
    full: Pixels = np.atleast_3d(cv2.resize(smooth, judged.shape[::-1])) * judged[..., None]
    return full


def polished(layers: Pixels, sound: Pixels) -> Pixels:
    """Less the middle of each row and then of each column, as in Tukey's median polish.

    Heat that leaves through a plate's edges, and a sensor's stripes, change whole rows and columns alike.
    """
    for axis in (0, 1):
        layers = layers - np.expand_dims(
            _middles(layers.swapaxes(0, axis), sound.swapaxes(0, axis)), 1 - axis
        )
    return layers


def _middles(layers: Pixels, sound: Pixels) -> Pixels:
    """For each row, the mean of the middle third of its sound pixels, or 0 where there are too few.

    On a sloping row a plain median is a single pixel, whose noise would become a stripe.
    """
    counts = np.count_nonzero(sound, axis=1)[:, None]
    middle = (np.abs(np.arange(sound.shape[1]) + 0.5 - counts / 2) <= counts / 6) & (counts >= 6)
    weights = middle / np.count_nonzero(middle, axis=1)[:, None].clip(1)
    ordered = np.moveaxis(layers, 2, 0).copy()
    np.copyto(ordered, 1e30, where=~sound)
    ordered.sort()
    middles: Pixels = np.einsum("nij,ij->in", ordered, weights.astype(np.float32))
    return middles


def despeckled(layers: Pixels) -> Pixels:
    """A pixel that blinks stands alone, which nothing beneath the surface does."""
    images = np.ascontiguousarray(np.moveaxis(layers, 2, 0))
    for image in images:
        around = cv2.medianBlur(image, 3)
        np.copyto(image, around, where=np.abs(image - around) > 5 + np.abs(around))
    return np.moveaxis(images, 0, 2)


def whitening(values: Pixels, floor: Pixels) -> Pixels:
    """The symmetric matrix that gives the usual ones of these rows unit covariance."""
    values, matrix = values.astype(np.float64), np.eye(len(floor))
    for _ in range(4):
        white = values @ matrix
        energy = np.einsum("ij,ij->i", white, white)
        sound = values[energy <= 2.5 * np.quantile(energy, 0.4)]
        variances, axes = np.linalg.eigh(sound.T @ sound / len(sound) + np.diag(floor**2))
        matrix = axes / np.sqrt(variances.clip(1e-12)) @ axes.T
    return matrix
