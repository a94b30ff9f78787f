"""A driver and a pipeline that do as they are told, added the way that a user's package adds them.

Each frame shows its own number, so a test can tell which frames came through.
"""

import ctypes
import itertools
import os
import time
from pathlib import Path

import numpy as np

from inspectd.driver import Driver, DriverSettings
from inspectd.errors import InspectdError, SourceError
from inspectd.events import Finding
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection, Pipeline, PipelineSettings
from inspectd.tracker import EveryFinding


def picture(number, side=32):
    pixels = np.full((side, side), 100, np.uint8)
    pixels[0, :4] = list(number.to_bytes(4, "little"))
    return pixels


class CounterSettings(DriverSettings, frozen=True, kw_only=True):
    fps: float = 100
    count: int = 10**9
    side: int = 32
    live: bool = True
    triggered: bool = False
    deaf: bool = False
    absent_file: Path | None = None
    hang_file: Path | None = None
    url: str = ""
    crash_at: int = -1
    close_seconds: float = 0

    def open(self, opening):
        self.require_camera()
        return Counter(
            self, 0 if self.live or not opening.cursor else int(opening.cursor) + 1, opening.skip_next
        )

    def require_camera(self):
        if self.absent_file and self.absent_file.exists():
            os.write(2, f"vendor library: cannot reach {self.url}\n".encode())
            raise SourceError(f"no camera at {self.url}")


class Counter(Driver):
    def __init__(self, settings, first, skip_next):
        self.settings, self.first, self.skip_next, self.tags = settings, first, skip_next, []
        self.live, self.description = settings.live, f"counter {settings.url}"

    def frames(self):
        settings, start = self.settings, time.monotonic()
        for made, number in enumerate(range(self.first, settings.count)):
            for waited in itertools.count():
                settings.require_camera()
                while settings.hang_file and settings.hang_file.exists():
                    time.sleep(3600)
                wait = 0.01 if settings.triggered else start + made / settings.fps - time.monotonic()
                if (self.tags and not settings.deaf) or wait <= 0:
                    break
                if waited:
                    yield None
                time.sleep(min(wait, 0.05))
            if self.skip_next and not made:
                yield Lost(reason="unreadable", cursor=b"%d" % number)
                continue
            if number == settings.crash_at:
                ctypes.string_at(0)
            tag = self.tags.pop(0) if self.tags else None
            yield Frame(pixels=picture(number, settings.side), full_scale=255, cursor=b"%d" % number, tag=tag)

    def trigger(self, tag):
        if not self.settings.triggered:
            super().trigger(tag)
        self.tags.append(tag)

    def close(self):
        time.sleep(self.settings.close_seconds)

    def readings(self):
        return {"sensor_temperature_celsius": -20.5, "queue_bytes": -1}


class ScriptedSettings(PipelineSettings, frozen=True, kw_only=True):
    defect_every: int = 0
    findings: int = 1
    seconds: float = 0
    at: dict[str, str] = {}
    evidence_seconds: float = 0
    model: Path | None = None

    def load(self):
        if self.model and not self.model.exists():
            raise InspectdError(f"{self.model} is missing")
        return Scripted(self)


class Scripted(Pipeline):
    def __init__(self, settings):
        self.settings = settings
        self.model = settings.model.read_text() if settings.model else "scripted"

    def inspect(self, frame):
        number = int.from_bytes(frame.pixels[0, :4].tobytes(), "little")
        time.sleep(self.settings.seconds)
        match self.settings.at.get(str(number)):
            case "raise":
                raise ZeroDivisionError("as scripted")
            case "hang":
                time.sleep(3600)
            case "spin":
                while True:
                    pass
            case "crash":
                ctypes.string_at(0)
            case "nonsense":
                return Inspection(
                    coverage=1, findings=[Finding(label="spot", score=np.nan, box=(0, 0, 1, 1))]
                )
            case "half":
                return Inspection(coverage=0.5, reason="too_dark")
        fails = bool(self.settings.defect_every) and number % self.settings.defect_every == 0
        found = Finding(
            label="spot", score=np.float32(1), box=(4, 4, 8, 8), measures={"n": number}, fails=fails
        )
        return Inspection(coverage=1, findings=[found] * self.settings.findings, images={"mask": self.draw})

    def draw(self):
        time.sleep(self.settings.evidence_seconds)
        return np.zeros((8, 8), np.uint8)

    def tracker(self, state):
        return Counting(int(state or 0))


class Counting(EveryFinding):
    """Its state is the number of frames that it has seen."""

    def __init__(self, seen):
        self.seen = seen

    def see(self, ref, frame, inspection):
        self.seen += 1
        return super().see(ref, frame, inspection)

    def state(self):
        return b"%d" % self.seen
