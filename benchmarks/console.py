"""The console on a million events, and what watching costs: `python -m benchmarks.console [PIPELINE…]`.

Without names it times the queries. With them, it runs each pipeline flat out, watched and not by turns.
"""

import json
import pickle
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.daemon import PLUGINS, scene
from benchmarks.trial import cpu_s
from inspectd.daemon.console import listing
from inspectd.daemon.console.amendment import Verdict
from inspectd.daemon.console.desk import Desk
from inspectd.daemon.console.listing import Filter
from inspectd.daemon.console.track import Window
from inspectd.daemon.storage.folders import INDEX, JOURNAL
from inspectd.daemon.storage.journal import Journal
from inspectd.events import Defect, Event, Finding, FrameRef, Result, Uninspected
from tests.daemon.running import LOOPBACK, Daemon, free_ports, until

EVENTS = 1_000_000
START = datetime(2026, 1, 1, tzinfo=UTC)
TURNS, TURN_S, POLL_S = 12, 2, 0.5


def history(defect_share: float) -> Iterator[Event]:
    """One track, with a label that only the oldest defect has, so that a search for it is the longest."""
    rng = random.Random(0)
    for n in range(EVENTS):
        about = {"station": "rail", "time": listing.stamp(START + timedelta(seconds=n)), "pipeline": "rail"}
        frame, at_m = FrameRef(acquisition=1, id=n), n / 4
        if n % 1000 == 999:
            yield Uninspected(**about, from_m=at_m, to_m=at_m + 2, coverage=0, reason="queue_full")
        elif not n or rng.random() < defect_share:
            measures = {"chainage_m": at_m, "length_mm": 12.5, "width_mm": 8.1, "area_px": 140}
            found = Finding(label="defect" if n else "rare", score=0.9, box=(4, 4, 8, 8), measures=measures)
            yield Defect(**about, frame=frame, finding=found, defect_id=f"1-{n}-0", evidence={})
        else:
            judged = {"verdict": "pass", "reason": None, "coverage": 1.0, "findings": [], "latency_ms": 3.0}
            yield Result(**about, **judged, frame=frame, model="rail@4be410798bbf", chainage_m=at_m)


def cpu_ms(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return 1000 * (time.process_time() - started)


def queries(defect_share: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, events = Path(name), history(defect_share)
        with closing(Journal(folder / JOURNAL)) as journal:
            while batch := list(islice(events, 20_000)):
                journal.append(batch, [])
            with closing(Desk(folder, lambda _: None)) as desk:
                jobs = {
                    "first page, with no index yet": lambda: desk.defects(Filter()),
                    "indexing the rest": lambda: desk.index.catch_up(1e9),
                    "newest page": lambda: desk.defects(Filter(review="unreviewed")),
                    "page in the middle": lambda: desk.defects(Filter(before=EVENTS // 2)),
                    "label that only the oldest has": lambda: desk.defects(Filter(label="rare")),
                    "time filter that takes all": lambda: desk.defects(Filter(since=START)),
                    "counts": desk.summary,
                    "one defect": lambda: desk.defect(1),
                    "one review": lambda: desk.review_defect(1, Verdict(decision="confirmed")),
                    "map of all 250 km": lambda: desk.chart(Window(station="rail")),
                    "map of 30 m": lambda: desk.chart(Window(station="rail", from_m=9000, to_m=9030)),
                    "10,000 rows of CSV": lambda: list(
                        islice(listing.table(desk.index, desk.reviews, Filter()), 11)
                    ),
                }
                times = {f"{job}, ms": cpu_ms(run) for job, run in jobs.items()}
        return times | {"index, MB": (folder / INDEX).stat().st_size / 1e6}


def watching(name: str, folder: Path) -> str:
    """Frames for each second of CPU that the daemon's processes take, the console's among them."""
    (path := folder / "frames.pickle").write_bytes(pickle.dumps(scene(name)))
    station = {"driver": {"type": "memory", "path": path}, "pipeline": {"type": name, "device": "cpu"}}
    bind = f"127.0.0.1:{free_ports(1)[0]}"

    def get(route: str) -> dict:
        with LOOPBACK.open(f"http://{bind}/api/{route}") as response:
            return json.loads(response.read() or "{}")

    with Daemon(
        folder, {"a": station}, PLUGINS, console={"bind": bind}, storage={"evidence_mb": 64}
    ) as daemon:
        until(lambda: daemon.station("a").inspected and get("stations/a/preview") and get("summary"), 60)
        supervisor, pictures = psutil.Process(daemon.process.pid), set()

        console = next(p for p in supervisor.children() if "inspectd.daemon.console" in p.cmdline())

        def spent() -> np.ndarray:
            processes = [supervisor, *supervisor.children(recursive=True)]
            return np.array([sum(daemon.station("a").inspected.values()), cpu_s(processes), cpu_s([console])])

        totals = np.zeros((2, 3))
        for turn in range(2 * TURNS):
            before, key = spent(), ""
            for tick in range(round(TURN_S / POLL_S)):
                if turn % 2:  # as the overview asks
                    pictures.add(key := get(f"stations/a/preview?after={key}").get("key", key))
                    for route, ticks in (("status", 2), ("defects?limit=14", 3), ("summary", 4)):
                        if tick % ticks == 0:
                            get(route)
                time.sleep(POLL_S)
            totals[turn % 2] += spent() - before
        megabytes = console.memory_info().rss / 1e6
    alone, watched = totals[:, 0] / totals[:, 1]
    rate, share = len(pictures) / (TURNS * TURN_S), totals[1, 2] / (TURNS * TURN_S)
    cores = totals[:, 1].sum() / (2 * TURNS * TURN_S)
    cost = f"{share:.1%} of a core, {megabytes:.0f} MB"
    return (
        f"| `{name}` | {alone:.3g} on {cores:.1f} cores | {watched / alone - 1:+.1%} | {rate:.1f} | {cost} |"
    )


def main(names: list[str]) -> None:
    if names:
        print(
            "| pipeline | frames a CPU second | when watched | pictures a second | console |\n"
            + "|---" * 5
            + "|"
        )
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(watching(name, Path(folder)), flush=True)
    if not names:
        few, many = queries(0.01), queries(1)
        print("| a million events | 1% are defects | all are defects |\n|---|---|---|")
        for job in few:
            print(f"| {job} | {few[job]:,.0f} | {many[job]:,.0f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
