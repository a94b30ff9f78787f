"""A driver on the replay camera, in the test's own process."""

import itertools
import time

import pytest

from inspectd.driver import Opening
from inspectd.plugins import driver_settings
from tests.genicam import replay


class Rig:
    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        self.log, self.unplugged, self.pulses = folder / "log", folder / "unplugged", folder / "pulses"
        self.driver = None
        self._variables = {}

    def play(self, frames, format="Mono8", **settings):
        files = {"log": self.log, "unplug_file": self.unplugged, "trigger_file": self.pulses}
        for name in self._variables:
            self._monkeypatch.delenv(name)
        self._variables = replay.environment(
            self.folder, frames, format, **{"fps": 1000, "lossless": 1} | files | settings
        )
        for name, value in self._variables.items():
            self._monkeypatch.setenv(name, value)

    def open(self, type="genicam", opening=None, **keys):
        self.close()
        if not {"path", "url"} & keys.keys():
            keys = {"producer": replay.producer()} | keys
        settings = driver_settings({"type": type, **keys}, self.folder)
        self.driver = settings.open(opening or Opening(folder=self.folder / "state"))
        self.items = self.driver.frames()
        return self.driver

    def take(self, count=1, seconds=10):
        """The next frames and losses."""
        items = list(itertools.islice(self._within(seconds), count))
        assert len(items) == count
        return items

    def wait(self, seconds):
        """All the frames and losses of this time."""
        return list(self._within(seconds))

    def _within(self, seconds):
        deadline = time.monotonic() + seconds
        for item in self.items:
            if item:
                yield item
            if time.monotonic() > deadline:
                return

    def writes(self):
        """Each node write so far, as (node, value)."""
        return [tuple(line.split()[1:]) for line in self.log.read_text().splitlines()]

    def close(self):
        if self.driver:
            self.driver.close()
            self.driver = None


@pytest.fixture
def rig(tmp_path, monkeypatch):
    rig = Rig(tmp_path, monkeypatch)
    yield rig
    rig.close()
