"""Acquisition by inspectd beside a plain harvesters loop, on the replay producer, in one run.

    python -m benchmarks.acquisition

CPU time is that of the reading thread. The producer copies each frame on another, as a camera's DMA would.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import cv2
import numpy as np
from harvesters.core import Harvester

from inspectd.driver import Opening
from inspectd.frame import Frame
from inspectd.plugins import driver_settings
from tests.genicam import replay

SECONDS = 3
ROUNDS = 3

Reader = Callable[[], Iterator[tuple[int, float] | None]]
"""Gives for each frame how many were lost before it, and when it was exposed; None while it waits."""


def inspectd(**keys: Any) -> Iterator[tuple[int, float] | None]:
    settings = driver_settings({"type": "industrial", "producer": replay.producer(), "trigger": "Off"} | keys)
    with closing(settings.open(Opening())) as camera:
        lost = 0
        for item in camera.frames():
            if isinstance(item, Frame):
                yield lost, item.media_s or 0
                lost = 0
            elif item:
                lost += item.count
            else:
                yield None


def harvesters() -> Iterator[tuple[int, float]]:
    """As its tutorial shows, but with enough buffers, and keeping the pixels as any user must."""
    with Harvester() as harvester:
        harvester.add_file(str(replay.producer()))
        harvester.update()
        with harvester.create() as acquirer:
            acquirer.num_buffers = 32
            acquirer.start()
            expected = 0
            while True:
                with acquirer.fetch(timeout=5) as buffer:
                    image = buffer.payload.components[0]
                    raw = image.data.reshape(image.height, image.width)
                    bayer = image.data_format == "BayerRG8"
                    _kept = cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB) if bayer else raw.copy()
                    frame_id, exposed = buffer.frame_id, buffer.timestamp_ns / 1e9
                yield frame_id - expected, exposed
                expected = frame_id + 1


def measure(reader: Reader) -> tuple[float, int, float, float]:
    """Frames a second, frames lost, CPU ms a frame, and the median ms from exposure to pixels."""
    lost, delays = 0, []
    with closing(reader()) as frames:
        next(filter(None, frames))
        start, cpu = time.monotonic(), time.thread_time()
        for skipped, exposed in filter(None, frames):
            now = time.monotonic()
            lost += skipped
            delays.append(now - exposed)
            if now > start + SECONDS:
                break
        cpu = time.thread_time() - cpu
    return len(delays) / (now - start), lost, 1e3 * cpu / len(delays), 1e3 * statistics.median(delays)


def compare(title: str, readers: dict[str, Reader], paced: bool = True) -> None:
    rounds = [[measure(reader) for reader in readers.values()] for _ in range(ROUNDS)]
    print(f"{title:<36} frames/s   lost  CPU ms  latency ms")
    for name, runs in zip(readers, zip(*rounds, strict=True), strict=True):
        rate, _, cpu, delay = np.median(runs, axis=0)
        latency = f"{delay:12.2f}" if paced else ""
        print(f"  {name:<34}{rate:9.1f}{sum(run[1] for run in runs):7}{cpu:8.3f}{latency}")


def idle_percent(trigger: str) -> float:
    with closing(inspectd(trigger=trigger)) as waits:
        next(waits)
        start, cpu = time.monotonic(), time.thread_time()
        while time.monotonic() < start + SECONDS:
            next(waits)
        return 100 * (time.thread_time() - cpu) / SECONDS


def main() -> None:
    cv2.setNumThreads(1)
    noise = partial(np.random.default_rng(0).integers, 0, 256, dtype=np.uint8)
    both: dict[str, Reader] = {"harvesters": harvesters, "inspectd": inspectd}
    colour = both | {"inspectd, with white balance": partial(inspectd, white_balance=[1.6, 1, 1.9])}
    with tempfile.TemporaryDirectory() as folder:

        def play(height: int, width: int, format: str, fps: int, lossless: bool) -> None:
            frames = noise((4, height, width))
            os.environ.update(replay.environment(folder, frames, format, fps=fps, lossless=lossless))

        play(1944, 2592, "BayerRG8", 60, lossless=False)
        compare("2592×1944 Bayer to RGB, 60 frames/s", colour)
        play(1944, 2592, "BayerRG8", 100_000, lossless=True)
        compare("2592×1944 Bayer to RGB, flat out", colour, paced=False)
        play(1024, 1024, "Mono8", 100_000, lossless=True)
        compare("1024×1024 Mono8, flat out", both, paced=False)
        for trigger in ("Line0", "Software"):
            print(f"Waiting for a {trigger} trigger: {idle_percent(trigger):.2f}% of a core")


if __name__ == "__main__":
    main()
