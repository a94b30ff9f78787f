"""Each pipeline through `inspectd run`, beside itself in a bare loop: `python -m benchmarks.daemon [NAME…]`.

Simulated frames come from memory. The journal, the tracker and the evidence are on.
"""

import itertools
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.trial import Line, Trial, cpu_s, daemon, measure
from inspectd import plugins
from inspectd.daemon.cli.demo import _golden_board
from inspectd.frame import Frame
from tests.daemon.running import until
from tests.genicam import replay

PLUGINS = {"PYTHONPATH": str(Path(__file__).with_name("plugins"))}
FRAME_BYTES, MOST_FRAMES = 200e6, 200
SECONDS, IDLE_S = 5, 20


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


def bare(pipeline: dict, path: Path) -> list[float]:
    """Seconds for each frame, on one thread and with no tracker."""
    cv2.setNumThreads(1)
    frames, inspect = pickle.loads(path.read_bytes()), plugins.pipeline_settings(pipeline).load().inspect
    inspect(frames[0])
    times = []
    while sum(times) < SECONDS:
        for frame in frames:
            started = time.monotonic()
            inspect(frame)
            times.append(time.monotonic() - started)
    return times


def side_by_side(count: int, pipeline: dict, path: Path) -> list[list[float]]:
    """Bare loops in processes that share nothing. Two show the most that this host's second core can give."""
    with cores(count), ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(bare, [pipeline] * count, [path] * count))


def served(pipeline: dict, path: Path, core_count: int, stations: int = 1, **driver: float) -> Trial:
    station = {"driver": {"type": "memory", "path": path, **driver}, "pipeline": pipeline}
    with cores(core_count), daemon({f"s{n}": station for n in range(stations)}, PLUGINS) as running:
        until(lambda: all(station.inspected for station in running.status().stations.values()))
        return measure(Line(running.address, [running.process.pid], _arrival), driver.get("fps", 0), SECONDS)


def _arrival(result: dict) -> float:
    judged = datetime.fromisoformat(result["time"]).timestamp() - time.time() + time.monotonic()
    return judged - result["latency_ms"] / 1000


def row(name: str, folder: Path) -> str:
    path, pipeline = folder / "frames.pickle", {"type": name, "device": "cpu"}
    path.write_bytes(pickle.dumps(scene(name)))
    if name == "components":
        pipeline["reference"] = _golden_board(folder)
    (times,) = side_by_side(1, pipeline, path)
    pair = sum(1 / np.mean(each) for each in side_by_side(2, pipeline, path))
    rate, p99_ms = len(times) / sum(times), 1000 * np.percentile(times, 99)
    one, two, five = served(pipeline, path, 1), served(pipeline, path, 2), served(pipeline, path, 2, 5)
    half = served(pipeline, path, 2, fps=rate / 2)
    return (
        f"| `{name}` | {rate:.3g}/s | {one.rate / rate:.0%} | {two.rate / rate:.0%} "
        f"| {two.rate / one.rate:.2f}× ({pair / rate:.2f}×) "
        f"| {five.rate / rate:.0%} | {half.p99_ms - p99_ms:+.1f} ms |"
    )


def idle_shares(folder: Path) -> tuple[float, float]:
    """Of one core, while a camera waits for its trigger: inspectd's, and the replay producer's own."""
    camera = {"type": "genicam", "producer": replay.producer(), "trigger": "Line0"}
    station = {"driver": camera, "pipeline": {"type": "rail"}}
    with daemon({"a": station}, replay.environment(folder, np.zeros((1, 64, 64)))) as running:
        process = psutil.Process(running.await_state("a", "running").pid)

        def spent() -> np.ndarray:
            sensor = process.threads()[-1]  # The producer starts its thread last, and polls in it.
            return np.array([cpu_s([process, process.parent()]), sensor.user_time + sensor.system_time])

        before = spent()
        time.sleep(IDLE_S)
        whole, producer = (spent() - before) / IDLE_S
    return whole - producer, producer


def main(names: list[str]) -> None:
    print("| pipeline | bare loop | on one core | on two | gain (bare) | five stations | added p99 |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            print(row(name, Path(folder)), flush=True)
        print(
            "\nIdle: {:.1%} of a core, and {:.1%} in the replay producer".format(*idle_shares(Path(folder)))
        )


if __name__ == "__main__":
    main(sys.argv[1:] or plugins.names("scenes"))
