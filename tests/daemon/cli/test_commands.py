"""The commands that need no running daemon, and `watch`, as a user runs them."""

import json
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from scripted import picture

from tests.daemon.running import INSPECTD, Daemon, assert_accounted, inspectd, numbers, station


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in" / "deeper").mkdir(parents=True)
    for number, name in enumerate(["deeper/frame2.png", "frame2.png", "frame10 [red]轨.PNG"]):
        (tmp_path / "in" / name).write_bytes(cv2.imencode(".png", picture(number))[1])
    np.save(tmp_path / "in" / "stack.npy", np.stack([picture(3), picture(4)]))
    return tmp_path / "in"


def test_help_loads_nothing_heavy():
    script = "import sys, inspectd.daemon.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numpy", "cv2", "onnxruntime", "zmq", "asyncio", "rich"} & set(loaded.stdout.split())
    assert "evaluate" in inspectd("--help").stdout


def test_inspect_prints_the_events_and_draws_each_frame(folder, tmp_path):
    done = inspectd(
        "inspect", "scripted", folder, "--set", "defect_every=3", "--json", "--overlay", tmp_path / "out"
    )
    assert (done.returncode, done.stderr) == (0, "3 pass, 2 fail, 0 not_inspectable; 2 defects\n")
    assert assert_accounted(events(done)) == 5
    assert sorted(numbers(e for e in events(done) if e["type"] == "result")) == [0, 1, 2, 3, 4]
    overlays = [cv2.imdecode(np.fromfile(p, np.uint8), 1) for p in (tmp_path / "out").glob("*.overlay.png")]
    assert len(overlays) == 5
    assert sum((overlay == (72, 72, 255)).all(2).any() for overlay in overlays) == 2


def test_inspect_goes_on_past_what_it_cannot_read_and_then_fails(folder):
    (folder / "frame2.png").write_bytes((folder / "frame2.png").read_bytes()[:60])
    done = inspectd("inspect", "scripted", folder / "missing.png", folder)
    assert done.returncode == 1 and "2 of the inputs could not be inspected" in done.stderr
    lines = done.stdout.splitlines()
    assert [line.split()[0] for line in lines].count("pass") == 4
    assert any(line.startswith("gap") and str(folder / "frame2.png") in line for line in lines)
    assert "frame10 [red]轨.PNG" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rial"], "error: `rial` is not among the pipelines; did you mean `rail`?"),
        (["scripted", "--set", "seconds=soon"], "error: seconds: expected `float`, got `str`"),
        (["scripted", "--set", "driver.bitz=12"], "error: driver.bitz: unknown key; did you mean `bits`?"),
    ],
)
def test_a_wrong_setting_is_named_without_a_traceback(folder, arguments, message):
    done = inspectd("inspect", *arguments, folder)
    assert done.returncode == 1 and done.stderr.startswith(message)


def test_levels_calls_nothing_good(folder):
    (result,) = events(inspectd("inspect", "levels", folder / "frame2.png", "--json"))
    assert (result["verdict"], result["reason"]) == ("not_inspectable", "levels_only")
    assert result["findings"][0]["measures"]["max_counts"] == 100


def test_check_tries_every_station_and_keeps_no_state(tmp_path):
    rail = station({"type": "simulator", "scene": "rail"}, {"type": "rail", "device": "cpu"})
    daemon = Daemon(tmp_path, {"gone": station({"absent_file": tmp_path, "url": "bay 3"}), "rail": rail})
    done = inspectd("check", daemon.config)
    assert done.returncode == 1 and done.stderr.endswith("not ready: gone\n")
    assert "no camera at bay 3" in done.stdout and "on CPUExecutionProvider" in done.stdout
    assert not daemon.state.exists()


def test_watch_replays_through_the_keys_that_the_keys_command_makes(tmp_path):
    assert inspectd("keys", tmp_path / "keys/daemon").returncode == 0
    secret = tmp_path / "keys/daemon.key_secret"
    assert secret.stat().st_mode & 0o777 == 0o600
    assert "exists" in inspectd("keys", tmp_path / "keys/daemon").stderr
    curve = {"secret_key": secret, "client_keys": secret.parent}
    with Daemon(tmp_path, {"a": station()}, events=curve) as daemon:
        daemon.await_events("result", 5)
        command = [INSPECTD, "watch", "--config", daemon.config, "--after", "2", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
            printed = [json.loads(watch.stdout.readline()) for _ in range(100)]
            watch.terminate()
        assert printed == daemon.events()[2:102]


def test_the_demo_shows_defects_and_stations_and_leaves_nothing_behind(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "COLUMNS": "120", "HOME": str(tmp_path)}
    environment.pop("ORT_DISABLE_TELEMETRY")  # with telemetry on, ONNX Runtime would leave its ids here
    with subprocess.Popen([INSPECTD, "demo"], stdout=subprocess.PIPE, text=True, env=environment) as demo:
        next(line for line in demo.stdout if "  rail  defect  " in line)
        demo.send_signal(signal.SIGINT)
        table = [line.split() for line in demo.stdout if " stopped " in line]
    assert demo.returncode == 0
    assert ["rail", "stopped"] in [row[:2] for row in table]
    assert list(tmp_path.iterdir()) == []
