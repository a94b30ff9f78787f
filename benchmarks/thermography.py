"""Each thermography method beside the time that recording its shot took, on one core.

python -m benchmarks.thermography
"""

import dataclasses
import time
import timeit

import cv2
import numpy as np

from inspectd.drivers.simulator.thermography import families, shoot
from inspectd.pipelines.thermography import ThermographySettings

SHOTS = (((105, 120), 54), ((240, 320), 54), ((512, 640), 54), ((240, 320), 1000))
METHODS = ("detector", "pct", "ae", "mae")


def cpu_seconds(pipeline, frame):
    """Summed over threads, so that neither other work nor a second core changes it."""
    return min(timeit.repeat(lambda: pipeline.inspect(frame), timer=time.process_time, number=1, repeat=2))


def main():
    cv2.setNumThreads(1)
    pipelines = [ThermographySettings(method=method, device="cpu").load() for method in METHODS]
    print(f"{'shot':14}", *(f"{method + ' ms':>12}{'share':>7}" for method in METHODS))
    for size, frames in SHOTS:
        rng = np.random.default_rng(0)
        plate, rig = families.cfrp(rng, 5, size)
        frame, _ = shoot(plate, dataclasses.replace(rig, hot_frames=frames), rng)
        times = [cpu_seconds(pipeline, frame) for pipeline in pipelines]
        cells = (f"{1000 * spent:12.0f}{spent * rig.fps / frames:7.1%}" for spent in times)
        print(f"{f'{size[1]}×{size[0]}×{frames}':14}", *cells)


if __name__ == "__main__":
    main()
