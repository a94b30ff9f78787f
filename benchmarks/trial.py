"""One timed run of anything that publishes results, as a subscriber on the same cores sees it."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
import zmq

from tests.daemon.running import Daemon, until
from tests.genicam import replay

SETTLE_S, MEASURE_S = 1.5, 3.0
LATEST_MS = 100
"""Past this 99th percentile, a queue is filling, and frames would be lost in a longer run."""


@dataclass(frozen=True)
class Line:
    """Processes that are publishing, and how to tell when a result's frame was exposed."""

    address: str
    pids: Sequence[int]
    captured: Callable[[dict], float] = lambda result: result["captured"]


@dataclass(frozen=True)
class Trial:
    offered: float
    rate: float
    lost: int
    cpu_us: float
    median_ms: float
    p99_ms: float
    memory_mb: float

    @property
    def held(self) -> bool:
        return not self.lost and self.rate > 0.98 * self.offered and self.p99_ms < LATEST_MS

    def __str__(self) -> str:
        return (
            f"{self.rate:.0f} of {self.offered:.0f} frames/s, {self.lost} lost, {self.cpu_us:.0f} µs a frame,"
            f" median {self.median_ms:.1f} ms, p99 {self.p99_ms:.1f} ms, {self.memory_mb:.0f} MB"
        )


def measure(line: Line, offered: float, seconds: float = MEASURE_S) -> Trial:
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo, subscriber.linger, subscriber.rcvhwm = 10_000, 0, 0
        subscriber.subscribe("result.")
        subscriber.connect(line.address)

        def listen(seconds: float) -> list[tuple[bytes, float]]:
            heard, end = [], time.monotonic() + seconds
            while not heard or heard[-1][1] < end:
                subscriber.recv()
                heard.append((subscriber.recv(), time.monotonic()))
            return heard

        listen(0)
        processes = family(line.pids)
        listen(SETTLE_S)
        started, cpu = time.monotonic(), -cpu_s(processes)
        heard = listen(seconds)
        elapsed = time.monotonic() - started
        processes = family(line.pids)  # A station that falls behind starts another, which counts in full.
        cpu += cpu_s(processes)
        memory = sum(process.memory_full_info().pss for process in processes)
    results = [json.loads(body) for body, _ in heard]
    delays = [1000 * (at - line.captured(result)) for result, (_, at) in zip(results, heard, strict=True)]
    lost = results[-1]["frame"]["id"] - results[0]["frame"]["id"] + 1 - len(results)
    count = len(results)
    return Trial(
        offered, count / elapsed, lost, 1e6 * cpu / count, *np.percentile(delays, [50, 99]), memory / 1e6
    )


@contextmanager
def daemon(stations: dict, env: dict[str, str] | None = None, **tables) -> Iterator[Daemon]:
    """`inspectd run`, with its journal flushed to the disk under the system's temporary folder."""
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, stations, env, **tables) as running:
        yield running
    os.sync()  # or the next trial pays for this one's files


@contextmanager
def from_camera(pipeline: dict, camera: dict[str, str], fps: float, **tables) -> Iterator[Line]:
    """One station on the replay producer. The camera exposes frame n at n / fps after its start."""
    station = {"driver": {"type": "genicam", "producer": replay.producer()}, "pipeline": pipeline}
    with (
        tempfile.NamedTemporaryFile("r") as log,
        daemon(
            {"a": station}, camera | {"REPLAY_FPS": str(fps), "REPLAY_LOG": log.name}, **tables
        ) as running,
    ):
        until(lambda: running.station("a").inspected)
        started = next(int(row.split()[0]) for row in log if "AcquisitionStart" in row)
        period = round(1e9 / fps)
        yield Line(
            running.address, [running.process.pid], lambda r: (started + r["frame"]["id"] * period) / 1e9
        )


def family(pids: Sequence[int]) -> list[psutil.Process]:
    parents = [psutil.Process(pid) for pid in pids]
    return parents + [child for parent in parents for child in parent.children(recursive=True)]


def cpu_s(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
