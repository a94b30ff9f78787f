"""Finding the parts of a 5 MP board, beside the paper's whole-frame features and the bare networks.

python -m benchmarks.components [IMAGE...]

Each image is fitted into 2592×1944. Without any, a simulated board is timed. Times are of one core's CPU.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from benchmarks.yardsticks import component_features
from inspectd.drivers.simulator.components import ComponentsScene
from inspectd.pipelines.components.parts import PartSettings
from inspectd.pipelines.inference.runner import Runner

WIDTH, HEIGHT = 2592, 1944
ROUNDS = 3
VARIANTS = {"thorough": {}, "fast": {"search": "fast"}, "mfie": {"method": "mfie"}}


def pictures(paths):
    for path in paths:
        rgb = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        scale = min(WIDTH / rgb.shape[1], HEIGHT / rgb.shape[0])
        rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        yield Path(path).name, np.pad(rgb, ((0, HEIGHT - rgb.shape[0]), (0, WIDTH - rgb.shape[1]), (0, 0)))
    if not paths:
        yield "simulated", next(ComponentsScene(width=WIDTH, height=HEIGHT).frames(0))[0].pixels


def cpu_ms(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start)


def timed(finder, rgb):
    """How many parts it finds, its milliseconds, and those of the networks alone on the same inputs."""
    with mock.patch.object(Runner, "run", autospec=True, side_effect=Runner.run) as run:
        parts = len(finder.find(rgb))
    rounds = [
        (cpu_ms(finder.find, rgb), sum(cpu_ms(Runner.run, *call.args) for call in run.call_args_list))
        for _ in range(ROUNDS)
    ]
    return parts, *map(min, zip(*rounds, strict=True))


def main():
    finders = {name: PartSettings(device="cpu", **keys).part_finder() for name, keys in VARIANTS.items()}
    print(f"{'board':24}{'':10}{'parts':>6}{'ms':>8}{'networks ms':>13}{'paper ms':>10}{'of paper':>10}")
    for board, rgb in pictures(sys.argv[1:]):
        paper = cpu_ms(component_features, rgb) / 3  # It runs three times.
        for name, finder in finders.items():
            parts, whole, networks = timed(finder, rgb)
            print(
                f"{board:24}{name:10}{parts:6}{whole:8.0f}{networks:13.0f}{paper:10.0f}{whole / paper:10.2f}"
            )


if __name__ == "__main__":
    main()
