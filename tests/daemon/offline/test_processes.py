"""Real worker processes, and what happens when they die."""

import json
import signal
import subprocess

import numpy as np
import psutil
import pytest
from scripted import picture

from inspectd.daemon.offline import Batch, plan
from inspectd.errors import InspectdError
from tests.daemon.offline.archives import events, numbered, outline, steady
from tests.daemon.running import INSPECTD, PLUGINS, inspectd, until
from tests.drivers.files.media import film


def test_the_command_prints_the_events_of_one_process(tmp_path):
    folder = numbered(tmp_path / "in", 70)
    done = inspectd("inspect", "scripted", folder, "--set", "defect_every=9", "--json", "--workers", 2)
    assert (done.returncode, done.stderr) == (0, "62 pass, 8 fail, 0 not_inspectable; 8 defects\n")
    alone = json.loads(json.dumps(events({"type": "scripted", "defect_every": 9}, folder)))
    assert [steady(json.loads(line)) for line in done.stdout.splitlines()] == alone


def test_a_worker_that_is_killed_costs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MOST_FILES", 4)
    stream = Batch(
        {"type": "scripted", "seconds": 0.005}, [numbered(tmp_path / "in", 40)], workers=1
    ).events()
    first = next(stream)
    (worker,) = (child for child in psutil.Process().children() if "serve" in child.cmdline()[-1])
    worker.kill()
    assert [event.findings[0].measures["n"] for event in (first, *stream)] == list(range(40))


def test_a_file_that_keeps_killing_workers_is_a_gap_and_spares_the_others(tmp_path):
    found = events({"type": "scripted", "at": {"2": "crash"}}, numbered(tmp_path / "in", 5), workers=1)
    assert outline(found) == [0, 1, (1, "unreadable"), 3, 4]
    assert found[2]["source"].endswith("2.png") and "Segmentation fault" in found[2]["detail"]


def test_in_a_video_it_costs_one_range_and_keeps_the_chainage_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MOST_FRAMES", 10)
    path = film(tmp_path / "a.mkv", np.stack([picture(n) for n in range(30)]), "ffv1", "gray")
    car = {"type": "track-car", "metres_per_frame": 1}
    found = events({"type": "scripted", "at": {"14": "crash"}}, path, driver=car, workers=1)
    assert outline(found) == [*range(12), (10, "unreadable"), *range(22, 30)]
    assert found[12]["detail"].startswith("frames 12 to 21") and found[-1]["chainage_m"] == 29


def test_no_worker_outlives_a_command_that_is_killed_however_long_its_task(tmp_path):
    command = [INSPECTD, "inspect", "scripted", numbered(tmp_path / "in", 99), "--workers", "1"]
    with subprocess.Popen([*command, "--set", "at.32=hang"], env=PLUGINS, stdout=subprocess.PIPE) as parent:
        for _ in range(plan.MOST_FILES):
            parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.send_signal(signal.SIGKILL)
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_one_path_needs_no_list(tmp_path):
    assert len(list(Batch({"type": "scripted"}, numbered(tmp_path / "in", 3)).events())) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 0}, "expected 1 to 256"), ({"workers": 2, "scheduler": "127.0.0.1:1"}, "either")],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(InspectdError, match=message):
        Batch({"type": "levels"}, [tmp_path], **options)
