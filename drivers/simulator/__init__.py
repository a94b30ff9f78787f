"""A live camera that looks at a simulated scene."""

import dataclasses
import itertools
import time
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta

from inspectd import plugins
from inspectd.driver import Driver, DriverSettings, Opening
from inspectd.drivers.simulator.scene import Scene
from inspectd.errors import SettingsError
from inspectd.frame import Frame
from inspectd.settings import parse

PULSE_S = 0.05


class SimulatorSettings(DriverSettings, frozen=True, kw_only=True):
    """A simulated instrument, for trying inspectd without a camera."""

    scene: str
    """What it looks at, named after the pipeline that inspects it."""
    fps: Annotated[float, Meta(gt=0)] | None = None
    """Frames a second, or as many as can be drawn. Each scene has its own default."""
    count: Annotated[int, Meta(ge=1)] | None = None
    """How many frames to deliver. Without it, the source never ends."""
    seed: Annotated[int, Meta(ge=0)] = 0
    """The same seed gives the same frames."""
    options: dict[str, Any] = {}
    """The scene's own settings."""

    def __post_init__(self) -> None:
        try:
            self.load_scene()
        except SettingsError as error:
            raise ValueError(error) from None

    def load_scene(self) -> Scene:
        scene: Scene = parse(plugins.find("scenes", self.scene), self.options, where="options")
        return scene

    def open(self, opening: Opening) -> Driver:
        return Simulator(self)


class Simulator(Driver):
    def __init__(self, settings: SimulatorSettings) -> None:
        scene = settings.load_scene()
        self._frames = scene.frames(settings.seed)
        self._fps = settings.fps or scene.fps
        self.total = settings.count
        self.description = f"simulated {settings.scene} scene at {self._fps:g} frames/s"

    def frames(self) -> Iterator[Frame | None]:
        due = time.monotonic()
        for frame, _ in itertools.islice(self._frames, self.total):
            # Time that was lost is not made up, since a burst would overrun the queue.
            due = max(due, time.monotonic())
            while (wait := due - time.monotonic()) > PULSE_S:
                time.sleep(PULSE_S)
                yield None
            time.sleep(max(wait, 0))
            yield dataclasses.replace(frame, captured=time.monotonic())
            due += 1 / self._fps
