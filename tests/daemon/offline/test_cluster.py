"""A real Dask scheduler and its workers, each a process of its own on loopback."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

from inspectd.daemon.offline import Batch, cluster, plan
from inspectd.drivers.simulator.rail import RailScene
from inspectd.errors import InspectdError
from tests.daemon.offline.archives import events, numbered, outline, steady
from tests.daemon.running import PLUGINS, free_ports, inspectd, until
from tests.drivers.files.media import film, noise

pytestmark = pytest.mark.cluster

DASK = Path(sys.executable).with_name("dask")
# Without an address, the server of the health page would listen on every interface, dashboard or not.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(autouse=True)
def nothing_leaks():
    """In place of the usual check: Dask's client keeps threads for the life of the process."""


@contextmanager
def dask(folder, *arguments, **environment):
    environment = os.environ | PLUGINS | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | environment
    with subprocess.Popen([DASK, *arguments, *LOOPBACK], env=environment, cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


class Site:
    def __init__(self, folder, stack):
        self.folder, self._stack, self.workers = folder, stack, []
        self.address = f"tcp://127.0.0.1:{(port := free_ports(1)[0])}"
        once = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        self.scheduler = stack.enter_context(dask(folder, "scheduler", "--port", str(port), **once))

    def staff(self, count, **environment):
        """Start workers until there are this many."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            arguments = "worker", self.address, "--nthreads", "1", "--no-nanny"
            self.workers.append(self._stack.enter_context(dask(self.folder, *arguments, **environment)))
        with Client(self.address, set_as_default=False, timeout=60) as client:
            until(lambda: len(client.nthreads()) == count, 60)

    def dismiss(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def on_workers(self, function):
        with Client(self.address, set_as_default=False) as client:
            return list(client.run(function).values())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        yield Site(tmp_path_factory.mktemp("dask"), stack)


def test_rail_video_gives_the_events_and_overlays_of_one_process(site, tmp_path, monkeypatch):
    site.staff(2)
    monkeypatch.setattr(plan, "MOST_FRAMES", 8)
    frames = RailScene(width=320, height=240).frames(0)
    path = film(tmp_path / "run.mp4", [next(frames)[0].pixels for _ in range(60)], crf="14")
    car = {"type": "track-car", "speed_m_s": 6.5}
    alone = events("rail", path, driver=car, overlay=tmp_path / "alone")
    assert any(event["type"] == "defect" for event in alone)
    assert events("rail", path, driver=car, overlay=tmp_path / "spread", scheduler=site.address) == alone
    drawn = [{p.name: p.read_bytes() for p in (tmp_path / name).iterdir()} for name in ("alone", "spread")]
    assert drawn[0] == drawn[1]
    loaded = site.on_workers(lambda: len(sys.modules["inspectd.daemon.offline.tasks"]._judges))
    assert loaded == [1, 1], "both took part, and each loaded the model once"


def test_the_command_prints_only_events(site, tmp_path):
    site.staff(2)
    folder = numbered(tmp_path / "in", 70)
    done = inspectd("inspect", "scripted", folder, "--json", "--sequence", "--scheduler", site.address)
    assert (done.returncode, done.stderr) == (0, "70 pass, 0 fail, 0 not_inspectable; 0 defects\n")
    assert outline(steady(json.loads(line)) for line in done.stdout.splitlines()) == list(range(70))


def test_a_large_shot_travels_to_its_worker(site, tmp_path):
    site.staff(2)
    levels = np.uint16([1000] * 6 + [*range(3000, 2660, -10)])
    np.save(tmp_path / "take.npy", levels[:, None, None] + noise(40, 400, 400, top=3))
    alone = events("levels", tmp_path, driver={"type": "flash-ir"})
    assert alone[0]["frame"]["count"] > 32
    assert events("levels", tmp_path, driver={"type": "flash-ir"}, scheduler=site.address) == alone


def test_a_worker_with_another_model_or_version_or_without_the_file_is_named(site, tmp_path, monkeypatch):
    site.staff(2)
    # This link leads each process to its own folder, as one path leads each host to its own disk.
    monkeypatch.chdir(tmp_path)
    own, folder = Path("/proc/self/cwd"), numbered(tmp_path / "in", 1)
    (tmp_path / "model").write_text("new")
    (site.folder / "model").write_text("old")
    with pytest.raises(InspectdError, match=r"the worker on .*: its model is old, and this host's is new"):
        events({"type": "scripted", "model": own / "model"}, folder, scheduler=site.address)
    with pytest.raises(InspectdError, match=r"the worker on .*in/0.png is not there; workers need the same"):
        events("scripted", own / "in", scheduler=site.address)
    with pytest.raises(InspectdError, match="out is not shared with it"):
        events("scripted", folder, overlay=own / "out", scheduler=site.address)
    monkeypatch.setattr(cluster, "version", lambda _: "99")
    with pytest.raises(InspectdError, match=r"the worker on .* has inspectd [\d.]+, and this host has 99"):
        events("scripted", folder, scheduler=site.address)


def test_a_worker_that_is_killed_costs_nothing(site, tmp_path, monkeypatch):
    site.staff(2)
    monkeypatch.setattr(plan, "MOST_FILES", 4)
    table, folder = {"type": "scripted", "seconds": 0.01}, numbered(tmp_path / "in", 100)
    stream = Batch(table, [folder], scheduler=site.address).events()
    first = next(stream)
    site.workers[0].kill()
    assert [event.findings[0].measures["n"] for event in (first, *stream)] == list(range(100))
    site.workers[0].wait()


def test_a_file_that_keeps_killing_workers_is_a_gap(site, tmp_path):
    site.staff(5)  # It kills two each time that it is tried.
    folder = numbered(tmp_path / "in", 3)
    found = events({"type": "scripted", "at": {"1": "crash"}}, folder / "1.png", scheduler=site.address)
    assert outline(found) == [(1, "unreadable")] and "keeps killing workers" in found[0]["detail"]


def test_a_cluster_with_no_worker_or_no_scheduler_ends_in_an_error(site, tmp_path, monkeypatch):
    site.dismiss()
    monkeypatch.setattr(cluster, "NO_WORKERS_S", 0.3)
    monkeypatch.setattr(cluster, "POLL_S", 0.1)
    folder = numbered(tmp_path / "in", 1)
    with pytest.raises(InspectdError, match=r"has had no worker for 0\.3 s"):
        events("scripted", folder, scheduler=site.address)

    monkeypatch.setattr(cluster, "NO_WORKERS_S", 100)
    monkeypatch.setattr(cluster, "CONNECT_S", 1)
    (killer := threading.Timer(0.7, site.scheduler.kill)).start()
    with pytest.raises(InspectdError, match="has gone away"):
        events("scripted", folder, scheduler=site.address)
    killer.join()
    with pytest.raises(InspectdError, match="cannot reach a Dask scheduler"):
        events("scripted", folder, scheduler=site.address)
