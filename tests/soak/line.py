"""The line under test, the subscribers that follow it, and the faults that befall them."""

import itertools
import json
import os
import shutil
import signal
import threading
import time
from contextlib import suppress

import cv2
from scripted import picture

from inspectd.client import Subscriber
from inspectd.events import encode
from tests.daemon.running import Daemon, station, until
from tests.daemon.storage import small_disk
from tests.genicam import replay

STEADY = "steady"


class Follower(threading.Thread):
    """A subscriber that may be slow, and may leave and come back with the last `seq` that it saw."""

    def __init__(self, daemon, topics):
        super().__init__(daemon=True)
        self.topics, self.seqs, self.events = topics, [], []
        self.away_s = self.stuck_s = 0
        self._addresses = daemon.address, daemon.replay_address
        self.start()

    def run(self):
        while True:
            with Subscriber(
                *self._addresses, topics=self.topics, after=self.seqs[-1] if self.seqs else 0
            ) as events:
                while not self.away_s:
                    if event := events.receive(0.1):
                        self.seqs.append(event.seq)
                        self.events += [] if self.topics else [json.loads(encode(event))]
                    if self.stuck_s:
                        time.sleep(self.stuck_s)
                        self.stuck_s = 0
            time.sleep(self.away_s)
            self.away_s = 0


class Line:
    def __init__(self, folder, random):
        self.random = random
        self.disk = small_disk.mount(folder / "disk", 512)
        self.hot_folder = folder / "incoming"
        self.hot_folder.mkdir()
        self.files_dropped = 0
        self.switches = {name: folder / name for name in ("unplug_file", "hang_file", "crash_file")}
        frames = [picture(number, 128) for number in range(1500)]
        environment = replay.environment(
            folder, frames, fps=25, skip_every=97, incomplete_every=211, **self.switches
        )
        camera = {"type": "genicam", "producer": replay.producer()}
        trouble = {"300": "raise", "700": "hang", "1100": "spin"}
        self.stations = {
            "camera-1": station(camera, {"defect_every": 40, "at": trouble}, frame_timeout_s=1),
            "camera-2": station(camera, {"type": "levels"}, queue_mb=1),
            "hot-folder": station(
                {"type": "files", "path": self.hot_folder, "watch": True}, {"defect_every": 10}
            ),
            "rail": station({"type": "simulator", "scene": "rail", "fps": 1}, {"type": "rail"}),
            STEADY: station({"fps": 50, "side": 128}, {"defect_every": 25}, queue_mb=1),
        }
        storage = {"journal_mb": 16, "evidence_mb": 16, "reserve_mb": 40}
        self.daemon = Daemon(
            folder, self.stations, environment, state_dir=self.disk / "state", storage=storage
        )
        topics = ([], ["defect."], ["gap.", "result.camera-1."], ["result.steady."])
        self.followers = [Follower(self.daemon, some) for some in topics]

    def drop_files(self, stop):
        for number in itertools.count():
            if stop.wait(0.2):
                return
            # The names sort in no relation to the order of arrival.
            cv2.imwrite(self.hot_folder / f"{number * 7919 % 100_003}.png", picture(number))
            self.files_dropped = number + 1

    def kill_supervisor(self):
        self.daemon.kill()
        self.daemon.start()

    def kill_station(self):
        name = self._victim()
        with suppress(ProcessLookupError):
            os.kill(until(lambda: self.daemon.station(name).pid), signal.SIGKILL)

    def freeze_station(self):
        name = self.random.choice(["camera-1", "camera-2", "rail"])
        with suppress(ProcessLookupError):
            os.kill(self.daemon.await_state(name, "running", 60).pid, signal.SIGSTOP)

    def unplug_cameras(self):
        self._switch("unplug_file", self.random.uniform(0.3, 3))

    def hang_vendor_library(self):
        self._switch("hang_file", 1)

    def crash_vendor_library(self):
        self._switch("crash_file", 0.5)

    def reload(self):
        self.stations[self._victim()]["queue_mb"] = self.random.randint(2, 500)
        self.daemon.configure(self.stations)
        self.daemon.signal(signal.SIGHUP)

    def reload_bad_file(self):
        self.daemon.configure(self.stations | {"rail": station({"fsp": 1})})
        self.daemon.signal(signal.SIGHUP)
        until(lambda: self.daemon.status().reload_error, 60)
        self.daemon.configure(self.stations)

    def fill_disk(self):
        """Until the stations have been paused a while, unless the journal has pages to reuse."""
        deadline = time.monotonic() + 8
        while time.monotonic() < deadline and "paused" not in self.daemon.status().storage:
            small_disk.fill(self.disk)
            time.sleep(0.05)
        time.sleep(self.random.uniform(0.5, 2))
        small_disk.empty(self.disk)
        assert shutil.disk_usage(self.disk).free > 2**27

    def subscriber_leaves(self):
        self.random.choice(self.followers).away_s = self.random.uniform(1, 8)

    def subscriber_sticks(self):
        self.random.choice(self.followers).stuck_s = self.random.uniform(1, 8)

    def _victim(self):
        return self.random.choice([name for name in self.stations if name != STEADY])

    def _switch(self, name, seconds):
        self.switches[name].touch()
        time.sleep(seconds)
        self.switches[name].unlink()


FAULTS = [
    Line.kill_station,
    Line.freeze_station,
    Line.unplug_cameras,
    Line.hang_vendor_library,
    Line.crash_vendor_library,
    Line.reload,
    Line.reload_bad_file,
    Line.fill_disk,
    Line.subscriber_leaves,
    Line.subscriber_sticks,
]
