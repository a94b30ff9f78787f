"""The daemon on a good day."""

import json
import signal
from datetime import UTC, datetime

import cv2
import numpy as np
import psutil
import pytest
import tifffile
from scripted import picture

from inspectd import client
from tests.daemon.running import Daemon, assert_accounted, inspectd, numbers, station, until


def test_a_finite_source_is_published_journalled_and_ends_the_daemon(tmp_path):
    stations = {"rail": station({"count": 20}, {"defect_every": 10}), "rail2": station({"count": 5})}
    daemon = Daemon(tmp_path, stations)
    with daemon.plain_subscriber("result.rail.") as subscriber, daemon:
        received = [subscriber.recv_multipart() for _ in range(20)]
        assert daemon.wait() == 0
    assert {topic for topic, _ in received} == {b"result.rail."}
    results = daemon.events("result", "rail")
    assert [json.loads(body) for _, body in received] == results
    assert numbers(results) == list(range(20))
    assert [r["frame"]["id"] for r in results if r["verdict"] == "fail"] == [0, 10]
    assert datetime.fromisoformat(results[0]["time"]).tzinfo == UTC
    assert [e["state"] for e in daemon.events("status", "rail")] == ["starting", "running", "finished"]
    assert assert_accounted(daemon.events()) == 25
    assert {entry["level"] for entry in daemon.logs()} == {"info"}

    defect = daemon.events("defect")[1]
    evidence = {name: daemon.state / path for name, path in defect["evidence"].items()}
    assert np.array_equal(tifffile.imread(evidence["raw"]), picture(10))
    assert cv2.imread(evidence["picture"]).shape == (640, 640, 3)
    assert cv2.imread(evidence["mask"]).shape[:2] == (8, 8)


def test_a_camera_that_outruns_the_pipeline_loses_frames_into_gaps_that_metrics_count(tmp_path):
    fast = station({"fps": 1000, "count": 600, "side": 512}, {"seconds": 0.01, "defect_every": 2}, queue_mb=2)
    with Daemon(tmp_path, {"fast": fast, "idle": station({"triggered": True})}) as daemon:
        daemon.await_state("fast", "finished")
        until(lambda: daemon.metric("inspectd_station_state", station="fast", state="finished"))
        results, gaps = daemon.events("result"), daemon.events("gap")
        assert assert_accounted(daemon.events()) == 600
        assert {gap["reason"] for gap in gaps} == {"queue_full"}
        assert numbers(results) == [result["frame"]["id"] for result in results]
        assert numbers(results)[-1] == 599
        assert daemon.metric("inspectd_frames_inspected_total", station="fast") == len(results)
        assert daemon.metric("inspectd_frames_missed_total", reason="queue_full") == 600 - len(results)
        assert daemon.metric("inspectd_defects_total", label="spot") == len(daemon.events("defect"))
        assert daemon.metric("inspectd_latency_seconds_count") == len(results)
        assert daemon.metric("inspectd_stage_seconds_sum", stage="pipeline") >= 0.01 * len(results)
        assert daemon.metric("inspectd_model_info", station="fast", model="scripted") == 1
        assert until(lambda: daemon.metric("inspectd_sensor_temperature_celsius", station="idle")) == -20.5
        assert daemon.metric("inspectd_camera_up", station="idle") == 1
        listening = [c.laddr.ip for c in psutil.Process(daemon.process.pid).net_connections() if not c.raddr]
        assert set(listening) == {"127.0.0.1"}


def test_thousands_of_defects_in_one_frame_are_each_told_with_a_picture(tmp_path):
    with Daemon(tmp_path, {"optic": station({"count": 2}, {"defect_every": 2, "findings": 5000})}) as daemon:
        assert daemon.wait() == 0
    pictures = [defect["evidence"]["picture"] for defect in daemon.events("defect")]
    assert (len(pictures), len(set(pictures))) == (5000, 101)
    assert all((daemon.state / picture).exists() for picture in set(pictures))


def test_a_file_source_waits_for_the_pipeline_and_drops_nothing(tmp_path):
    files = station({"live": False, "fps": 1e6, "count": 60, "side": 1100}, {"seconds": 0.003}, queue_mb=1)
    with Daemon(tmp_path, {"files": files}) as daemon:
        assert daemon.wait() == 0
    assert numbers(daemon.events("result")) == list(range(60))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_the_queue(tmp_path, number):
    with Daemon(tmp_path, {"slow": station({"fps": 100}, {"seconds": 0.02, "defect_every": 3})}) as daemon:
        until(lambda: (daemon.metric("inspectd_queue_bytes") or 0) > 10 * 2048)
        before = len(daemon.events("result"))
        daemon.signal(number)
        assert daemon.wait() == 0
    assert len(daemon.events("result")) >= before + 5
    assert daemon.events("gap") == []
    assert daemon.events()[-1]["state"] == "stopped"
    assert_accounted(daemon.events())


def test_a_trigger_returns_its_own_part_and_tags_all_its_events(tmp_path):
    stations = {"board": station({"triggered": True}, {"defect_every": 2}), "free": station({"fps": 1})}
    with Daemon(tmp_path, stations, state_dir=tmp_path / ("deep-" * 30)) as daemon:
        daemon.await_state("board", "running")
        daemon.await_state("free", "running")
        assert client.trigger(daemon.config, "board", "SN 1") is None
        again = client.trigger(daemon.config, "board", "SN 1", wait=True)
        assert (again.frame.id, again.frame.tag, again.verdict) == (1, "SN 1", "pass")
        done = inspectd("trigger", "board", "--tag", "Nº=2", "--wait", "--config", daemon.config)
        assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "fail")
        assert [d["frame"]["tag"] for d in daemon.await_events("defect", 2)] == ["SN 1", "Nº=2"]
        client.trigger(daemon.config, "board")
        assert inspectd("trigger", "board", "--exit-code", "--config", daemon.config).returncode == 3
        with pytest.raises(client.TriggerRefused, match="no software trigger"):
            client.trigger(daemon.config, "free")
        with pytest.raises(client.TriggerRefused, match="did you mean `board`"):
            client.trigger(daemon.config, "bord")
        shown = inspectd("status", "--config", daemon.config).stdout.splitlines()
        assert shown[2].split()[:2] == ["board", "running"]
        assert shown[2].split()[-5:] == ["2", "3", "0", "0", "3"]
    with pytest.raises(client.DaemonUnreachable, match="no daemon is running"):
        client.status(daemon.config)


def test_a_reset_keeps_the_old_history_whether_or_not_the_daemon_runs(tmp_path):
    with Daemon(tmp_path, {"optic": station({"triggered": True})}) as daemon:
        for shots in (3, 2):
            daemon.await_state("optic", "running")
            for _ in range(shots):
                client.trigger(daemon.config, "optic", wait=True)
            if shots == 3:
                assert client.reset(daemon.config, "optic").read_text() == "3"
        daemon.stop()
    assert inspectd("reset", "optic", "--config", daemon.config).returncode == 0
    assert sorted(path.read_text() for path in (daemon.state / "histories").iterdir()) == ["2", "3"]
    assert "no history" in inspectd("reset", "optic", "--config", daemon.config).stderr


def test_every_event_after_the_model_has_loaded_names_it(tmp_path):
    fast = station({"fps": 1e5, "count": 300, "side": 512}, {"seconds": 0.002, "defect_every": 1}, queue_mb=1)
    with Daemon(tmp_path, {"fast": fast}) as daemon:
        assert daemon.wait() == 0
    named = {(event["type"], event["model"]) for event in daemon.events()[1:]}
    assert named == {(kind, "scripted") for kind in ("status", "result", "gap", "defect")}
