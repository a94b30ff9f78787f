"""The daemon on a disk that fills up. test_space.py runs this inside a mount namespace."""

import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from inspectd.client import Subscriber
from tests.daemon.running import Daemon, assert_accounted, numbers, station, until
from tests.daemon.storage import small_disk


def another_program(folder):
    disk = small_disk.mount(folder / "disk", 128)
    stations = {
        "camera": station({"fps": 400, "side": 256}, {"defect_every": 100}, queue_mb=1),
        "files": station({"live": False, "fps": 400}),
    }
    daemon = Daemon(folder, stations, state_dir=disk / "state", storage={"reserve_mb": 16})
    with daemon, Subscriber.of(daemon.config, after=0) as subscriber:
        received = []

        def health():
            received.extend(iter(lambda: subscriber.receive(0), None))
            return subscriber.heartbeat.health if subscriber.heartbeat else ""

        assert daemon.await_events("defect")[0]["evidence"]

        small_disk.fill(disk, leave=3 * 2**20)
        until(lambda: "without evidence" in health())
        until(lambda: daemon.metric("inspectd_evidence_shed_total", reason="disk_full"))
        assert daemon.metric("inspectd_journal_up") == 1

        until(lambda: small_disk.fill(disk) or "stations are paused" in health(), 60)
        assert not (daemon.state / "reserve").exists()
        assert daemon.metric("inspectd_journal_up") == 0
        assert daemon.station("camera").state == "paused"
        time.sleep(5)  # until the reports that may wait have filled their socket

        small_disk.empty(disk)
        until(lambda: health() == "ok")
        seq = daemon.status().seq
        until(lambda: any(defect["evidence"] for defect in daemon.events("defect", after=seq)))
        until((daemon.state / "reserve").exists)
        assert daemon.stop() == 0
        health()

    events = daemon.events()
    assert_accounted(events)
    assert [event.seq for event in received] == list(range(1, len(received) + 1))
    assert len(received) >= seq
    assert "paused" in {gap["reason"] for gap in daemon.events("gap", "camera")}
    assert daemon.events("gap", "files") == []
    from_files = numbers(daemon.events("result", "files"))
    assert from_files == list(range(len(from_files)))
    with closing(sqlite3.connect(daemon.state / "journal.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert any("stations are paused" in entry["event"] for entry in daemon.logs())


def the_daemon(folder):
    """The quotas are far larger than the disk."""
    disk = small_disk.mount(folder / "disk", 32)
    stations = {"files": station({"live": False, "fps": 1e6, "side": 400}, {"defect_every": 100})}
    with Daemon(folder, stations, state_dir=disk / "state", storage={"reserve_mb": 6}) as daemon:
        until(lambda: (daemon.metric("inspectd_pruned_total", kind="pass") or 0) > 3000, 80)
        until(lambda: "old results are deleted" in daemon.status().storage)
        assert daemon.stop() == 0
    defects = daemon.events("defect")
    assert [defect["finding"]["measures"]["n"] for defect in defects] == list(
        range(0, 100 * len(defects), 100)
    )
    newest = [defect for defect in defects if defect["evidence"]][-1]
    assert (daemon.state / newest["evidence"]["raw"]).exists()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
