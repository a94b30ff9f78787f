"""What the daemon costs over a bare loop of the same pipeline, from a GenICam camera to a subscriber.

    python -m benchmarks.daemon

The journal is on, with its commits flushed to the disk under the system's temporary folder.
"""

import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from inspectd import plugins
from inspectd.frame import Frame
from tests.daemon.running import Daemon
from tests.genicam import replay

SECONDS = 6


def bare(pipeline: str, frames: list[np.ndarray]) -> list[float]:
    """Seconds for each frame."""
    inspect = plugins.pipeline_settings({"type": pipeline}).load().inspect
    times, end = [], time.monotonic() + SECONDS / 2
    for pixels in itertools.cycle(frames):
        frame = Frame(pixels=pixels, full_scale=255)
        inspect(frame)
        times.append(time.monotonic() - frame.captured)
        if frame.captured > end:
            return times


def served(pipeline: str, frames: list[np.ndarray], fps: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        camera = {"type": "genicam", "producer": replay.producer()}
        station = {"driver": camera, "pipeline": {"type": pipeline}, "queue_mb": 64}
        daemon = Daemon(Path(folder), {"a": station}, replay.environment(folder, frames, fps=fps))
        with daemon.plain_subscriber("result.") as subscriber, daemon:
            subscriber.recv_multipart()
            processes = [psutil.Process(pid) for pid in (daemon.process.pid, daemon.station("a").pid)]
            start, cpu, arrivals = time.monotonic(), cpu_seconds(processes), []
            while time.monotonic() < start + SECONDS:
                arrivals.append((subscriber.recv_multipart()[1], time.time()))
            elapsed, cpu = time.monotonic() - start, cpu_seconds(processes) - cpu
            missed = daemon.station("a").missed
            daemon.stop()
    delays = [delay_ms(json.loads(body), arrived) for body, arrived in arrivals]
    return {
        "frames/s": len(arrivals) / elapsed,
        "missed": missed,
        "CPU ms a frame": 1000 * cpu / len(arrivals),
        "median ms": statistics.median(delays),
        "p99 ms": np.percentile(delays, 99),
    }


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def delay_ms(result: dict, arrived: float) -> float:
    """From the frame's arrival on the host to the subscriber."""
    judged = np.datetime64(result["time"].removesuffix("Z"), "us").astype(np.int64) / 1e6
    return result["latency_ms"] + 1000 * (arrived - judged)


def main() -> None:
    scene = plugins.find("scenes", "rail")()
    frames = [frame.pixels for frame, _ in itertools.islice(scene.frames(0), 40)]
    for pipeline in ("rail", "levels"):
        times = bare(pipeline, frames)
        rate = len(times) / sum(times)
        height, width = frames[0].shape
        p99_ms = 1000 * np.percentile(times, 99)
        print(f"{pipeline}, {width}×{height}: bare loop {rate:.0f} frames/s, p99 {p99_ms:.1f} ms")
        loads = {"half load": rate / 2, "overload": rate * 1.2} if pipeline == "rail" else {"fast": 3000}
        for load, fps in loads.items():
            figures = served(pipeline, frames, fps)
            shown = ", ".join(f"{value:.4g} {name}" for name, value in figures.items())
            print(f"  {load} ({fps:.0f} offered): {shown}; {figures['frames/s'] / rate:.0%} of the bare rate")


if __name__ == "__main__":
    main()
