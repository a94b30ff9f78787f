import os

import psutil
import pytest

from tests.daemon.running import Daemon, assert_accounted, numbers, station, until

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core gets one lane")


def at_work(daemon):
    """A deputy that has been handed frames: each leaves a page in its shared memory."""
    for child in psutil.Process(daemon.await_state("a", "running").pid).children():
        if any("memfd:pixels" in region.path and region.rss for region in child.memory_maps()):
            return child


def test_a_station_that_is_behind_shares_its_frames_and_loses_none_with_its_deputy(tmp_path):
    behind = station({"live": False, "fps": 1e6}, {"seconds": 0.004, "defect_every": 7})
    with Daemon(tmp_path, {"a": behind}) as daemon:
        deputy = until(lambda: at_work(daemon))
        daemon.await_events("result", 50, after=daemon.status().seq)
        deputy.kill()
        daemon.await_events("result", 50, after=daemon.status().seq)
        assert daemon.stop() == 0
    results = daemon.events("result")
    assert numbers(results) == list(range(assert_accounted(daemon.events())))
    assert all((daemon.state / defect["evidence"]["mask"]).exists() for defect in daemon.events("defect"))
    assert [entry["event"] for entry in daemon.logs() if entry["level"] != "info"] == [
        "a second process cannot share this station's frames"
    ]


def test_a_deputy_that_hangs_costs_one_frame_and_is_ended(tmp_path):
    pipeline = {"seconds": 0.004}
    with Daemon(tmp_path, {"a": station({"live": False, "fps": 1e6}, pipeline, frame_timeout_s=1)}) as daemon:
        deputy = until(lambda: at_work(daemon))
        deputy.suspend()
        (gap,) = daemon.await_events("gap")
        until(lambda: not deputy.is_running() or deputy.status() == psutil.STATUS_ZOMBIE)
        daemon.await_events("result", 20, after=gap["seq"])
        assert daemon.stop() == 0
    assert [(gap["reason"], gap["count"]) for gap in daemon.events("gap")] == [("pipeline_timeout", 1)]
    assert_accounted(daemon.events())


def test_a_station_that_keeps_up_starts_no_deputy(tmp_path):
    with Daemon(tmp_path, {"a": station({"fps": 50}, {"seconds": 0.004})}) as daemon:
        daemon.await_events("result", 100)
        assert psutil.Process(daemon.station("a").pid).children() == []
