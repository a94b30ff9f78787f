"""The published methods. Each is a function from a shot's cooling frames to a few images.

`mae` is the multi-view autoencoder of Ying and Zhou, `ae` is their baseline, and `pct` is principal
component thermography. Each is fitted to a sample of the shot's own pixels, and then applied to all.
"""

from collections.abc import Callable

import numpy as np

from inspectd.frame import Pixels

VIEWS = 3
HIDDEN = VIEWS + 1
LEAK = 0.2
"""TensorFlow's default slope. The paper uses TensorFlow, and states none."""
COMPONENTS = 6
SAMPLE_PIXELS = 4000
STEPS = 600
LEARNING_RATE = 0.02


def mae(frames: Pixels, judged: Pixels) -> Pixels:
    """The common unit's image, then the private image of each third of the cooling."""
    return _autoencoder(frames, judged, view_mask(len(frames)))


def ae(frames: Pixels, judged: Pixels) -> Pixels:
    """The same network with every connection."""
    return _autoencoder(frames, judged, np.ones((len(frames), HIDDEN), np.float32))


def pct(frames: Pixels, judged: Pixels) -> Pixels:
    """The principal components, strongest first, from the frames × frames Gram matrix."""
    sample, project = _standardised(frames, judged)
    axes = np.linalg.eigh(sample.T.astype(np.float64) @ sample)[1]
    return project(axes[:, : -COMPONENTS - 1 : -1].astype(np.float32))


METHODS = {"mae": mae, "ae": ae, "pct": pct}


def unbent(images: Pixels, method: str) -> Pixels:
    """Without the leaky ReLU's kink, which gives the lamps' bright side five times the dim side's noise."""
    return images if method == "pct" else np.minimum(images, images / LEAK)


def view_mask(frames: int) -> Pixels:
    """Frames × hidden units: 1 where they are connected."""
    views = np.arange(frames) * VIEWS // frames
    return np.column_stack([np.ones(frames), views[:, None] == np.arange(VIEWS)]).astype(np.float32)


def fit_autoencoder(sample: Pixels, mask: Pixels) -> Pixels:
    """The encoder and the transposed decoder, after full-batch Adam on the mean squared error."""
    weights: Pixels = (
        np.random.default_rng(0).standard_normal((2, *mask.shape), np.float32) * mask / len(mask) ** 0.5
    )
    # A leaky ReLU is one-sided. Units that all start on the same side stay there, at twice the error.
    weights *= np.sign(weights.sum(1, keepdims=True)) * np.array([-1] + [1] * VIEWS, np.float32)
    velocity, power = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, STEPS + 1):
        encoder, decoder = weights
        linear = sample @ encoder
        slopes = np.where(linear > 0, np.float32(1), np.float32(LEAK))
        hidden = linear * slopes
        # Multiplied out, so that the pixels × frames reconstruction is never formed.
        to_hidden = hidden @ (decoder.T @ decoder) - sample @ decoder
        to_decoder = decoder @ (hidden.T @ hidden) - sample.T @ hidden
        gradient = np.stack([sample.T @ (to_hidden * slopes), to_decoder]) * mask / len(sample)
        velocity += 0.1 * (gradient - velocity)
        power += 0.01 * (gradient**2 - power)
        rate = LEARNING_RATE * (1 - step / (STEPS + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        weights -= rate * velocity / (np.sqrt(power) + 1e-8)
    return weights


def _autoencoder(frames: Pixels, judged: Pixels, mask: Pixels) -> Pixels:
    sample, project = _standardised(frames, judged)
    linear = project(fit_autoencoder(sample, mask)[0])
    hidden: Pixels = np.maximum(linear, LEAK * linear)
    return hidden


def _standardised(frames: Pixels, judged: Pixels) -> tuple[Pixels, Callable[[Pixels], Pixels]]:
    """A pixels × frames sample with each frame standardised, and a product of all pixels with weights."""
    places = np.flatnonzero(judged)
    places = np.random.default_rng(0).choice(places, min(len(places), SAMPLE_PIXELS), replace=False)
    matrix = frames.reshape(len(frames), -1)
    sample = matrix[:, places].T
    mean, deviation = sample.mean(0), sample.std(0).clip(1e-12)

    def project(weights: Pixels) -> Pixels:
        scaled = weights.T / deviation
        images: Pixels = (scaled @ matrix - (scaled @ mean)[:, None]).reshape(-1, *judged.shape)
        return images

    return (sample - mean) / deviation, project
