"""The published method: three feature planes of a crop, for a VGG-like network (Cai et al., MFIE-DCNN)."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.runner import Runner

Planes = Literal["mfie", "rgb"]

SIDE = 64
ILLUMINATION_PX = 12
"""The deviation of the low-pass filter that estimates the lighting."""
GABORS = [
    kernel - kernel.mean()
    for turn in range(4)
    for kernel in [cv2.getGaborKernel((9, 9), 2, turn * np.pi / 4, 6, 0.5, ktype=cv2.CV_32F)]
]


def homomorphic_value(rgb: Pixels) -> Pixels:
    """HSV's value over its illumination, which is the low frequencies of its logarithm. 1 is 96 counts."""
    red, green, blue = cv2.split(rgb)
    log = np.log1p(cv2.max(cv2.max(red, green), blue), dtype=np.float32)
    value: Pixels = 96 * np.exp(log - cv2.GaussianBlur(log, (0, 0), ILLUMINATION_PX))
    return value


def first_component(rgb: Pixels) -> Pixels:
    """Along the colours' principal axis, with its sign chosen so that brighter is higher."""
    colours = rgb.reshape(-1, 3).astype(np.float32)
    centred = colours - np.array(cv2.mean(rgb)[:3], np.float32)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    component: Pixels = colours @ (axis * np.copysign(3**-0.5, axis.sum()))
    return component.reshape(rgb.shape[:2]).astype(np.float32)


def gabor_texture(plane: Pixels) -> Pixels:
    """The strongest response among four directions."""
    texture: Pixels = np.abs([cv2.filter2D(plane, -1, kernel) for kernel in GABORS]).max(0) / 5
    return texture


def features(rgb: Pixels, planes: str | None) -> Pixels:
    """3×SIDE×SIDE bytes for a crop of any size, laid with its longer side across."""
    if rgb.shape[0] > rgb.shape[1]:
        rgb = rgb.swapaxes(0, 1)
    shrinks = min(rgb.shape[:2]) > SIDE
    rgb = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    if planes == "rgb":
        return rgb.transpose(2, 0, 1)
    component = first_component(rgb)
    return np.clip([homomorphic_value(rgb), component, gabor_texture(component)], 0, 255).astype(np.uint8)


class Mfie:
    def __init__(self, runner: Runner) -> None:
        self._classifier = Classifier(runner)
        self.info = runner.info

    def chances(self, crops: Sequence[Pixels]) -> Pixels:
        """Of each label, for each crop."""
        return self._classifier.scores(np.array([features(crop, self.info.planes) for crop in crops]))
