"""Real rail frames from a GenICam camera, through the daemon, to a plain subscriber and /metrics."""

import csv
import json
import time
from collections import Counter

import cv2
import pytest

from tests.daemon.running import Daemon, assert_accounted, inspectd, station, until
from tests.genicam import replay

pytestmark = [pytest.mark.realdata, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def files(data):
    with (data / "rail400/images.csv").open() as listing:
        return [
            data / "rail400/images" / row["file"] for row in csv.DictReader(listing) if row["split"] == "test"
        ]


@pytest.fixture(scope="module")
def offline(files):
    done = inspectd("inspect", "rail", *files, "--json")
    assert done.returncode == 0
    return [event for event in map(json.loads, done.stdout.splitlines()) if event["type"] == "result"]


@pytest.mark.parametrize(
    ("camera", "laps", "queue_mb", "reasons"),
    [
        pytest.param({"fps": 30, "lossless": True}, 1, 512, set(), id="steady"),
        pytest.param({"fps": 30, "lossless": True, "skip_every": 7}, 1, 512, {"skipped"}, id="skipping"),
        pytest.param({"fps": 5000, "lossless": True}, 5, 12, {"queue_full"}, id="outrunning"),
    ],
)
def test_the_line_runs(tmp_path, files, offline, camera, laps, queue_mb, reasons):
    total = laps * len(files)
    frames = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in files]
    environment = replay.environment(tmp_path, frames, count=total, **camera)
    driver = {"type": "genicam", "producer": replay.producer(), "silence_s": 3600}
    rail = station(driver, {"type": "rail"}, queue_mb=queue_mb, stall_timeout_s=30)
    daemon = Daemon(tmp_path, {"left-rail": rail}, environment)
    with daemon.plain_subscriber() as subscriber, daemon:
        counters = "inspectd_frames_inspected_total", "inspectd_frames_missed_total"
        until(lambda: sum(daemon.metric(name) or 0 for name in counters) == total, 120)
        failed = {result["frame"]["id"] for result in daemon.events("result") if result["verdict"] == "fail"}
        until(lambda: {defect["frame"]["id"] for defect in daemon.events("defect")} == failed)
        time.sleep(1.5)  # the tracker reports what it still holds once the line is quiet
        counted = daemon.metric("inspectd_defects_total")
        verdicts = Counter(
            {v: daemon.metric(counters[0], verdict=v) for v in ("pass", "fail", "not_inspectable")}
        )
        missed = daemon.metric(counters[1])
        assert daemon.stop() == 0
        received = []
        while not received or received[-1].get("state") != "stopped":
            received.append(json.loads(subscriber.recv_multipart()[1]))
    (tmp_path / "frames.raw").unlink()

    assert assert_accounted(daemon.events()) == total
    results, gaps, defects = (
        [e for e in received if e["type"] == kind] for kind in ("result", "gap", "defect")
    )
    assert (results, gaps, defects) == tuple(map(daemon.events, ("result", "gap", "defect")))
    assert {gap["reason"] for gap in gaps} == reasons
    assert (verdicts, missed) == (Counter(r["verdict"] for r in results), sum(gap["count"] for gap in gaps))
    assert len(defects) == counted >= len(failed) > 0
    for result in results:
        expected = offline[result["frame"]["id"] % len(files)]
        assert (result["verdict"], result["findings"]) == (expected["verdict"], expected["findings"])
