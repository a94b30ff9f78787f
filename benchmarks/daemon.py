"""Each pipeline through `inspectd run`, beside itself in a bare loop: `python -m benchmarks.daemon [NAME…]`.

Simulated frames come from memory. The journal, the tracker and the evidence are on.
"""

import itertools
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from benchmarks.trial import Line, Trial, cpu_s, daemon, measure
from inspectd import plugins
from inspectd.frame import Frame
from tests.daemon.running import until
from tests.genicam import replay

PLUGINS = {"PYTHONPATH": str(Path(__file__).with_name("plugins"))}
FRAME_BYTES, MOST_FRAMES = 200e6, 200
SECONDS = 6


@contextmanager
def cores(count: int) -> Iterator[None]:
    """This process, and those that it starts, keep to so many."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    yield
    os.sched_setaffinity(0, before)


def scene(name: str) -> list[Frame]:
    frames = (frame for frame, _ in plugins.find("scenes", name)().frames(0))
    first = next(frames)
    return [first, *itertools.islice(frames, int(min(FRAME_BYTES / first.pixels.nbytes, MOST_FRAMES)) - 1)]


def bare(pipeline: dict, frames: list[Frame]) -> list[float]:
    """Seconds for each frame, on one core."""
    inspect, times = plugins.pipeline_settings(pipeline).load().inspect, []
    with cores(1):
        inspect(frames[0])
        for frame in itertools.cycle(frames):
            started = time.monotonic()
            inspect(frame)
            times.append(time.monotonic() - started)
            if len(times) % len(frames) == 0 and sum(times) > SECONDS / 2:
                return times


def served(pipeline: dict, path: Path, core_count: int, stations: int = 1, **driver: float) -> Trial:
    station = {"driver": {"type": "memory", "path": path, **driver}, "pipeline": pipeline}
    with cores(core_count), daemon({f"s{n}": station for n in range(stations)}, PLUGINS) as running:
        until(lambda: all(station.inspected for station in running.status().stations.values()))
        return measure(Line(running.address, [running.process.pid], _arrival), driver.get("fps", 0), SECONDS)


def _arrival(result: dict) -> float:
    judged = datetime.fromisoformat(result["time"]).timestamp() - time.time() + time.monotonic()
    return judged - result["latency_ms"] / 1000


def row(name: str, folder: Path) -> str:
    frames, path, pipeline = scene(name), folder / "frames.pickle", {"type": name, "device": "cpu"}
    path.write_bytes(pickle.dumps(frames))
    times = bare(pipeline, frames)
    rate, p99_ms = len(times) / sum(times), 1000 * np.percentile(times, 99)
    one, two, five = served(pipeline, path, 1), served(pipeline, path, 2), served(pipeline, path, 2, 5)
    half = served(pipeline, path, 2, fps=rate / 2)
    return (
        f"| `{name}` | {rate:.3g}/s | {one.rate / rate:.0%} | {two.rate / rate:.0%} "
        f"| {two.rate / one.rate:.2f}× | {five.rate / rate:.0%} | {half.p99_ms - p99_ms:+.1f} ms |"
    )


def idle_share(folder: Path) -> float:
    """Of one core, with a camera that waits for its trigger."""
    camera = {"type": "genicam", "producer": replay.producer(), "trigger": "Line0"}
    station = {"driver": camera, "pipeline": {"type": "rail"}}
    with daemon({"a": station}, replay.environment(folder, np.zeros((1, 64, 64)))) as running:
        pid = running.await_state("a", "running").pid
        processes = [psutil.Process(running.process.pid), psutil.Process(pid)]
        before = cpu_s(processes)
        time.sleep(3 * SECONDS)
        return (cpu_s(processes) - before) / (3 * SECONDS)


def main(names: list[str]) -> None:
    print("| pipeline | bare loop | on one core | on two | gain | five stations on two | p99 at half load |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            print(row(name, Path(folder)), flush=True)
        print(f"\nIdle: {idle_share(Path(folder)):.1%} of a core")


if __name__ == "__main__":
    main(sys.argv[1:] or plugins.names("scenes"))
