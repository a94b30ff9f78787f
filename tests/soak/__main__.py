"""Runs the soak, checks the promise, and prints the figures."""

import argparse
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "plugins"))

from tests.daemon.running import assert_accounted, assert_breaks_leave_gaps, numbers, until
from tests.daemon.storage import small_disk
from tests.soak.line import FAULTS, STEADY, Line

# The supervisor is killed early only, so that one process lives through the rest and would show a leak.
EARLY = 0.25
MOST_GROWTH_MB = 8


def torment(line, minutes):
    """Returns the faults, and samples of (MB, open files) of the supervisor and the steady station."""
    faults, samples, deck = Counter(), [], []
    count = max(len(FAULTS) + 2, round(8 * minutes))
    start = time.monotonic()
    for n in range(count):
        early = n < EARLY * count
        deck = deck or line.random.sample(FAULTS, len(FAULTS))
        fault = Line.kill_supervisor if early and n % 2 == 0 else deck.pop()
        time.sleep(max(start + (n + line.random.random()) * 60 * minutes / count - time.monotonic(), 0))
        if not early:
            pids = line.daemon.process.pid, line.daemon.station(STEADY).pid
            processes = [psutil.Process(pid) for pid in pids if pid]
            samples.append([(p.pid, p.memory_info().rss / 2**20, p.num_fds()) for p in processes])
        fault(line)
        faults[fault.__name__] += 1
    return faults, [sample for sample in samples if [p[0] for p in sample] == [p[0] for p in samples[-1]]]


def run(folder, minutes, seed):
    line = Line(folder, random.Random(seed))
    stop = threading.Event()
    dropping = threading.Thread(target=line.drop_files, args=(stop,), daemon=True)
    events = line.followers[0].events  # the journal is pruned, so the subscriber to everything is the record

    def from_files():
        return numbers(e for e in events if (e["type"], e["station"]) == ("result", "hot-folder"))

    with line.daemon as daemon:
        dropping.start()
        faults, samples = torment(line, minutes)
        stop.set()
        dropping.join()
        until(lambda: daemon.status().healthy, 60)
        until(lambda: len(from_files()) >= line.files_dropped, 60)
        until(lambda: not any(follower.away_s or follower.stuck_s for follower in line.followers))
        time.sleep(2)
        assert daemon.stop() == 0
    journal = daemon.events()
    until(lambda: len(events) >= journal[-1]["seq"], 5)
    assert journal == [events[event["seq"] - 1] for event in journal]
    ids = assert_accounted(events)
    for name in line.stations.keys() - {"hot-folder"}:
        assert_breaks_leave_gaps(events, name)
    assert sorted(from_files()) == list(range(line.files_dropped))
    for follower in line.followers:
        topics = tuple(follower.topics or [""])
        wanted = [e["seq"] for e in events if f"{e['type']}.{e['station']}.".startswith(topics)]
        until(lambda follower=follower, wanted=wanted: len(follower.seqs) >= len(wanted), 5)
        assert follower.seqs == wanted
    with closing(sqlite3.connect(daemon.state / "journal.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    print(f"{faults.total()} faults in {minutes:g} minutes, seed {seed}: {dict(sorted(faults.items()))}")
    print(f"{len(events):,} events; 0 lost or repeated, by each of {len(line.followers)} subscribers")
    print(f"{ids:,} frame ids; 0 unaccounted for; each of {line.files_dropped:,} files inspected once")
    pauses = sum(event.get("state") == "paused" for event in events)
    print(f"{len(events) - len(journal):,} events pruned; {pauses} pauses of a station")
    print(f"gaps by reason: {dict(Counter(e['reason'] for e in events if e['type'] == 'gap'))}")
    third = max(len(samples) // 3, 1)
    for index, name in enumerate(("supervisor", "steady station")):
        before, after = ([sample[index] for sample in part] for part in (samples[:third], samples[-third:]))
        memory = [statistics.median(mb for _, mb, _ in part) for part in (before, after)]
        files = [max(fds for *_, fds in part) for part in (before, after)]
        print(f"{name}: {memory[0]:.1f} to {memory[1]:.1f} MB, {files[0]} to {files[1]} open files")
        assert memory[1] - memory[0] < MOST_GROWTH_MB
        assert files[1] <= files[0] + 10  # the sockets of stations and subscribers that were away


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        run(Path(arguments.inside), arguments.minutes, arguments.seed)
    elif not small_disk.available():
        sys.exit("The soak fills a small disk of its own, and so needs user namespaces (`unshare -rm`).")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                *small_disk.UNSHARE,
                sys.executable,
                "-m",
                "tests.soak",
                *sys.argv[1:],
                "--inside",
                scratch,
            ]
            sys.exit(os.spawnvp(os.P_WAIT, command[0], command))
