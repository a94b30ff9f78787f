"""Every frame is accounted for, whatever dies."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from inspectd import client
from tests.daemon.running import Daemon, assert_accounted, inspectd, numbers, station, until


def test_a_killed_station_leaves_a_gap_and_its_neighbour_loses_nothing(tmp_path):
    stations = {"victim": station(pipeline={"defect_every": 1, "evidence_seconds": 0.2}), "other": station()}
    with Daemon(tmp_path, stations) as daemon:
        daemon.await_events("result", 10, "victim")
        os.kill(daemon.station("victim").pid, signal.SIGKILL)
        (gap,) = daemon.await_events("gap")
        assert (gap["station"], gap["count"], gap["reason"]) == ("victim", None, "station_crashed")
        again = daemon.await_events("result", 1, "victim", after=gap["seq"])[0]
        assert again["frame"]["id"] == 0 and again["frame"]["acquisition"] != gap["acquisition"]
        assert daemon.metric("inspectd_evidence_shed_total", reason="restart") >= 1
        daemon.signal(signal.SIGTERM)
        until(lambda: daemon.station("other").state == "stopped")
        daemon.signal(signal.SIGTERM)
        assert daemon.wait() == 0
    assert_accounted(daemon.events())
    assert daemon.events("gap", "other") == []
    assert list(daemon.state.glob("evidence/.incoming/*/*")) == []


def test_after_the_supervisor_is_killed_no_orphan_lives_and_files_resume_exactly(tmp_path):
    files = station({"live": False, "count": 300, "fps": 1e6}, {"seconds": 0.004, "defect_every": 7})
    with Daemon(tmp_path, {"files": files, "camera": station(pipeline={"defect_every": 5})}) as daemon:
        for _ in range(2):
            seq = daemon.status().seq
            daemon.await_events("result", 5, "camera", after=seq)
            children = psutil.Process(daemon.process.pid).children()
            children[-1].suspend()  # as deaf as a process that hangs in a vendor's library
            daemon.kill()
            until(lambda children=children: all(map(is_dead, children)), 5)
            daemon.start()
        daemon.await_state("files", "finished")
        assert daemon.stop() == 0
    assert numbers(daemon.events("result", "files")) == list(range(300))
    assert [(g["station"], g["reason"]) for g in daemon.events("gap")] == [("camera", "daemon_crashed")] * 2
    assert_accounted(daemon.events())


def test_killing_a_file_station_that_is_waiting_blames_no_frame(tmp_path):
    with Daemon(tmp_path, {"files": station({"live": False, "triggered": True})}) as daemon:
        for _ in range(2):
            pid = daemon.await_state("files", "running").pid
            os.kill(pid, signal.SIGKILL)
            until(lambda pid=pid: daemon.station("files").pid not in (pid, None))
        daemon.await_state("files", "running")
        assert client.trigger(daemon.config, "files", wait=True).verdict == "pass"


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_frame_that_breaks_the_pipeline_costs_that_frame_alone(tmp_path):
    script = {"2": "raise", "4": "hang", "6": "spin", "8": "nonsense", "9": "half"}
    stations = {
        "camera": station({"count": 12}, {"at": script}, frame_timeout_s=0.5),
        "files": station({"live": False, "count": 12}, {"at": {"5": "crash"}}),
        "decoder": station({"live": False, "count": 4, "crash_at": 2}),
        "slow-close": station({"count": 1, "close_seconds": 2}, stall_timeout_s=1),
    }
    with Daemon(tmp_path, stations) as daemon:
        assert daemon.wait() == 0
    assert [(gap["first_id"], gap["count"], gap["reason"]) for gap in daemon.events("gap", "camera")] == [
        (2, 1, "pipeline_error"),
        (4, 1, "pipeline_timeout"),
        (6, 1, "pipeline_timeout"),
        (8, 1, "pipeline_error"),
    ]
    assert daemon.events("gap", "camera")[0]["detail"] == "ZeroDivisionError: as scripted"
    half = daemon.events("result", "camera")[5]
    assert (half["verdict"], half["reason"], half["coverage"]) == ("not_inspectable", "too_dark", 0.5)
    assert numbers(daemon.events("result", "files")) == [n for n in range(12) if n != 5]
    assert [gap["reason"] for gap in daemon.events("gap", "files")] == ["pipeline_crashed"]
    assert numbers(daemon.events("result", "decoder")) == [0, 1, 3]
    assert [gap["reason"] for gap in daemon.events("gap", "decoder")] == ["unreadable"]
    assert daemon.events("gap", "slow-close") == []
    assert assert_accounted(daemon.events()) == 29


def test_a_station_that_makes_no_progress_is_restarted_and_one_that_waits_is_not(tmp_path):
    hang = tmp_path / "hang"
    stations = {
        "hangs": station({"hang_file": hang}, stall_timeout_s=1),
        "frozen": station(stall_timeout_s=1),
        "waits": station({"triggered": True}, stall_timeout_s=1),
    }
    with Daemon(tmp_path, stations) as daemon:
        pids = {name: daemon.await_state(name, "running").pid for name in stations}
        hang.touch()
        os.kill(pids["frozen"], signal.SIGSTOP)
        daemon.await_events("gap", 1, "hangs")
        hang.unlink()
        for name, reason in (("hangs", "source_hung"), ("frozen", "station_stalled")):
            gap = daemon.await_events("gap", 1, name)[0]
            assert (gap["reason"], gap["count"]) == (reason, None)
            daemon.await_events("result", 1, name, after=gap["seq"])
        assert daemon.station("waits").pid == pids["waits"]
        daemon.stop()
    assert_accounted(daemon.events())


def test_defects_are_told_although_their_evidence_hangs(tmp_path):
    stuck = station(pipeline={"defect_every": 10, "evidence_seconds": 3600}, frame_timeout_s=0.5)
    with Daemon(tmp_path, {"a": stuck}) as daemon:
        assert [defect["evidence"] for defect in daemon.await_events("defect", 3)[:3]] == [{}] * 3
        assert "evidence" in daemon.events("gap")[0]["detail"]


def test_a_backlog_neither_hides_an_unplug_nor_holds_up_the_reconnection(tmp_path):
    absent = tmp_path / "absent"
    with Daemon(tmp_path, {"a": station({"absent_file": absent, "fps": 1000}, {"seconds": 0.2})}) as daemon:
        daemon.await_events("result", 3)
        absent.touch()
        daemon.await_state("a", "down")
        absent.unlink()
        dropped, unknown = daemon.await_events("gap", 2)
        assert (dropped["reason"], unknown["count"]) == ("source_lost", None)
        daemon.await_events("result", after=unknown["seq"])


def test_another_pipeline_goes_on_from_the_cursor_and_erases_no_history(tmp_path):
    daemon = Daemon(tmp_path, {})
    for count, pipeline in ((3, "scripted"), (5, "levels"), (6, "scripted")):
        daemon.configure({"a": station({"live": False, "count": count}, {"type": pipeline})})
        assert inspectd("run", daemon.config).returncode == 0
    assert numbers(e for e in daemon.events("result") if e["pipeline"] == "scripted") == [0, 1, 2, 5]
    assert len(daemon.events("result")) == 6
    assert inspectd("reset", "a", "--config", daemon.config).returncode == 0
    assert [path.read_text() for path in (daemon.state / "histories").iterdir()] == ["4"]


def test_a_trigger_in_flight_when_the_station_dies_becomes_a_gap_with_its_tag(tmp_path):
    with Daemon(tmp_path, {"board": station({"triggered": True, "deaf": True})}) as daemon:
        pid = daemon.await_state("board", "running").pid
        client.trigger(daemon.config, "board", "SN-1")
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(client.trigger, daemon.config, "board", "SN-2", wait=True)
            until(lambda: daemon.checkpoint("board")["triggers"] == ["SN-1", "SN-2"])
            os.kill(pid, signal.SIGKILL)
            assert (waiting.result().first_id, waiting.result().tag) == (1, "SN-2")
        assert [(g["tag"], g["count"]) for g in daemon.events("gap")] == [
            ("SN-1", 1),
            ("SN-2", 1),
            (None, None),
        ]


def test_a_trigger_that_was_held_up_never_fires_late(tmp_path):
    with Daemon(tmp_path, {"flash": station({"triggered": True}, stall_timeout_s=30)}) as daemon:
        pid = daemon.await_state("flash", "running").pid
        os.kill(pid, signal.SIGSTOP)
        with pytest.raises(client.DaemonUnreachable):
            client.trigger(daemon.config, "flash", "late", timeout=0.3)
        os.kill(pid, signal.SIGCONT)
        assert client.trigger(daemon.config, "flash", "timely", wait=True).frame.id == 0


def test_an_absent_camera_is_awaited_and_its_password_is_never_shown(tmp_path):
    absent = tmp_path / "absent"
    absent.touch()
    url = "rtsp://admin:hunter@2@camera.example/live?token=hunter3"
    with Daemon(tmp_path, {"stream": station({"absent_file": absent, "url": url})}) as daemon:
        assert "no camera at rtsp://admin:***@camera" in daemon.await_state("stream", "down").reason
        assert daemon.metric("inspectd_camera_up") == 0
        absent.unlink()
        daemon.await_events("result")
        shown = daemon.get("/healthz") + daemon.get("/metrics")
        absent.touch()
        assert daemon.await_events("gap")[0]["reason"] == "source_lost"
        assert daemon.stop() == 0
    assert any("vendor library" in entry["event"] for entry in daemon.logs())
    assert "hunter" not in shown + daemon.log_file.read_text() + str(daemon.events())


def test_a_second_daemon_on_the_same_state_folder_is_refused(tmp_path):
    with Daemon(tmp_path, {"a": station({"triggered": True})}) as daemon:
        second = inspectd("run", daemon.config)
        assert second.returncode == 1 and "another daemon is already running" in second.stderr
        assert daemon.await_state("a", "running")


def test_the_daemon_fails_when_no_station_can_start(tmp_path):
    with Daemon(tmp_path, {"a": station(pipeline={"model": "nowhere.onnx"})}) as daemon:
        assert daemon.wait() == 1
    assert "nowhere.onnx is missing" in daemon.logs()[-1]["event"]
