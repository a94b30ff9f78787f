"""The examples in deploy/, under `inspectd run`, on the replay camera."""

import json
import os
import signal
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest

from inspectd.errors import SettingsError
from inspectd.plugins import driver_settings
from tests.daemon.running import Daemon, assert_accounted, inspectd, station, until
from tests.drivers.instruments.plates import cold, cooling, sequence
from tests.genicam import replay

EXAMPLES = Path(__file__).parents[3] / "deploy" / "examples"


def example(name, **keys):
    (table,) = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())["stations"].values()
    return {
        "driver": table["driver"] | {"producer": replay.producer()} | keys,
        "pipeline": {"type": "levels"},
    }


def levels(result):
    return result["findings"][0]["measures"]


def test_a_camera_is_inspecting_within_5_s_of_its_return_and_its_neighbour_loses_nothing(tmp_path):
    unplug, hang, crash, log = (tmp_path / name for name in ("unplug", "hang", "crash", "log"))
    env = replay.environment(
        tmp_path, np.zeros((1, 8, 8)), unplug_file=unplug, hang_file=hang, crash_file=crash, log=log
    )
    stations = {"camera": example("genicam") | {"stall_timeout_s": 1.5}, "other": station()}
    with Daemon(tmp_path, stations, env) as daemon:
        daemon.await_events("result", station="camera")
        # A hang in a node read holds the GIL, unlike one in the wait for a frame.
        for number, (fault, text) in enumerate([(unplug, ""), (crash, ""), (hang, ""), (hang, "read")], 2):
            fault.write_text(text)
            assert daemon.await_state("camera", "down").reason
            assert daemon.metric("inspectd_camera_up", station="camera") == 0
            fault.unlink()
            returned = time.monotonic()
            daemon.await_state("camera", "running")
            daemon.await_events("result", station="camera", after=daemon.events()[-1]["seq"])
            assert time.monotonic() - returned < 5
            assert log.read_text().count("ExposureTime 120") == number
        assert daemon.stop() == 0
    assert [(gap["station"], gap["count"]) for gap in daemon.events("gap")] == [("camera", None)] * 4
    assert_accounted(daemon.events())


def test_a_laser_camera_and_a_track_car_follow_their_pulses(tmp_path):
    pulses = tmp_path / "pulses"
    env = replay.environment(tmp_path, np.full((1, 8, 8), 4001), "Mono12", trigger_file=pulses, skip_every=3)
    log = tmp_path / "log"
    stations = {"laser": example("scientific-ccd"), "rail": example("track-car")}
    with Daemon(tmp_path, stations, env | {"REPLAY_LOG": str(log)}) as daemon:
        until(lambda: log.exists() and log.read_text().count("AcquisitionStart") == 2)
        pulses.write_text("xxxx")
        laser, rail = (daemon.await_events("result", 3, name) for name in stations)
        until(lambda: "sensor_temperature_celsius" in daemon.get("/metrics"))
        assert daemon.stop() == 0
    assert [(r["frame"]["id"], levels(r)["max_counts"]) for r in laser] == [(0, 4001), (1, 4001), (3, 4001)]
    assert [result["chainage_m"] for result in rail] == [12400, 12401, 12403]
    assert assert_accounted(daemon.events()) == 8


def test_a_line_controller_gets_each_boards_own_result_or_its_gap(tmp_path):
    env = replay.environment(tmp_path, np.full((1, 8, 8), 100), "BayerRG8", skip_every=2)
    with Daemon(tmp_path, {"boards": example("industrial", trigger_timeout_s=0.5)}, env) as daemon:
        daemon.await_state("boards", "running")
        for tag in ("SN-1", "SN-2"):
            told = inspectd("trigger", "boards", "--config", daemon.config, "--tag", tag, "--wait")
            event = json.loads(told.stdout)
            if tag == "SN-1":
                assert (event["frame"]["tag"], levels(event)["max_counts"]) == (tag, 190)
            else:
                assert (event["type"], event["tag"], event["reason"]) == ("gap", tag, "no_frame")
        assert daemon.stop() == 0
    assert assert_accounted(daemon.events()) == 2


def test_the_lamps_fire_once_and_stay_refused_after_kill_9(tmp_path):
    log = tmp_path / "log"
    env = replay.environment(tmp_path, sequence(cold(1), cooling()), "Mono16", flash=1, fps=200, log=log)
    plate = example("flash-ir", line="Line1", polarity="active-high", recharge_s=600)
    daemon = Daemon(tmp_path, {"plate": plate}, env)
    trigger = ("trigger", "plate", "--config", daemon.config, "--tag", "P-1", "--wait")
    assert inspectd("check", daemon.config, env=env).returncode == 0
    with daemon:
        pid = daemon.await_state("plate", "running").pid
        assert "UserOutputValue 1" not in log.read_text()
        inspectd(*trigger)
        os.kill(pid, signal.SIGKILL)
    with daemon:
        daemon.await_state("plate", "running")
        refused = inspectd(*trigger)
        assert refused.returncode and "recharging" in refused.stderr
        assert daemon.stop() == 0
    (result,) = daemon.events("result")
    assert (result["frame"]["count"], result["frame"]["tag"], result["reason"]) == (59, "P-1", "levels_only")
    assert log.read_text().count("UserOutputValue 1") == 1
    assert_accounted(daemon.events())


def test_the_flash_example_fires_nothing_until_its_wiring_is_filled_in():
    with pytest.raises(SettingsError, match="`line` and `polarity`"):
        driver_settings(example("flash-ir")["driver"])
