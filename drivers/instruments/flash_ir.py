"""An infrared camera and flash lamps, for flash thermography."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from inspectd.driver import Driver, Opening
from inspectd.drivers.genicam import Camera
from inspectd.drivers.genicam.nodes import Nodes
from inspectd.drivers.instruments.fired_shots import FiredShots, Shutter
from inspectd.drivers.instruments.flash_line import FlashLine
from inspectd.drivers.instruments.recharge import Recharge
from inspectd.drivers.instruments.recorded_shots import RecordedShots
from inspectd.drivers.instruments.recording import SourceSettings, split_cursor
from inspectd.drivers.instruments.shots import Recipe
from inspectd.errors import SettingsError
from inspectd.settings import choices

_RENAMABLE = (
    *("LineSelector", "LineMode", "LineSource", "LineInverter"),
    *("UserOutputSelector", "UserOutputValue", "NUCMode"),
)
_STEERS_THE_LINE = re.compile(
    r"Line(Selector|Mode|Source|Inverter|Format)|UserOutput|Timer|SoftwareSignal|UserSetLoad|Device.*Reset"
)


class FlashIrSettings(SourceSettings, frozen=True, kw_only=True):
    """Flash thermography: shots fired through a GenICam camera, or cut from a recording."""

    line: str | None = None
    """The camera's output that fires the lamps, such as `Line1`. A camera requires it."""
    polarity: Literal["active-high", "active-low"] | None = None
    """The level of the line that fires the lamps. A camera requires it."""
    recharge_s: Annotated[float, Meta(gt=0, le=3600)] = 10.0
    """A trigger this soon after a flash is refused."""
    pulse_ms: Annotated[float, Meta(gt=0, le=100)] = 2.0
    """How long the line is active."""
    user_output: str = "UserOutput0"
    """The signal that drives the line, on a camera with no timer for it."""
    node_names: dict[str, str] = {}
    """The camera's names for the line's nodes and for `NUCMode`, where they are not the standard ones."""
    nuc_hold: str = "Manual"
    """The value of `NUCMode` that holds off the shutter calibration during a shot."""
    cold_frames: Annotated[int, Meta(ge=1, le=100)] = 5
    """How many frames before the flash belong to a shot."""
    cooling_frames: Annotated[int, Meta(ge=5, le=2000)] = 54
    """How many frames belong to a shot from the flash on."""
    max_lost_frames: Annotated[int, Meta(ge=0)] = 2
    """How many cooling frames a shot may lose. It may lose none of the first quarter."""
    kelvin_per_count: Annotated[float, Meta(gt=0, le=10)] | None = None
    """The camera's scale, such as 0.01 or 0.04. With it, shots are in kelvin; without, in counts."""
    fps: Annotated[float, Meta(gt=0, le=1e6)] = 30.0
    """The frame rate of images and stacks that carry no times."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path or self.url:
            if self.line or self.polarity:
                raise ValueError("`line` and `polarity` need a GenICam camera; a recording fires no lamps")
        elif not (self.line and self.polarity):
            raise ValueError(
                "`line` and `polarity` (active-high or active-low) are required, for a guess could fire the "
                "lamps; to cut shots from a recording instead, give `path` or `url`"
            )
        for name in self.node_names.keys() - _RENAMABLE:
            raise ValueError(f"`node_names` has the unknown key {name}; {choices(name, _RENAMABLE)}")
        own = {name for standard, name in self.node_names.items() if standard != "NUCMode"}
        for name, _ in self.node_writes():
            if name in own or _STEERS_THE_LINE.match(name):
                raise ValueError(f"`nodes` may not write {name}, which could fire the lamps")

    def open(self, opening: Opening) -> Driver:
        recipe = Recipe(
            cold_frames=self.cold_frames,
            cooling_frames=self.cooling_frames,
            max_lost_frames=self.max_lost_frames,
            kelvin_per_count=self.kelvin_per_count,
        )
        take, cursor = split_cursor(opening.cursor, str)
        if recording := self.recording(opening, cursor, by_folder=True):
            return RecordedShots(recording, recipe, self.fps, take, cursor)

        recharge = Recharge(opening.folder, self.recharge_s) if opening.folder else None
        parts: list[tuple[FlashLine, Shutter]] = []
        camera = Camera(self, trigger="Off", first=lambda nodes: parts.append(self._make_safe(nodes)))
        return FiredShots(camera, *parts[0], recharge, recipe)

    def _make_safe(self, nodes: Nodes) -> tuple[FlashLine, Shutter]:
        assert self.line
        for standard, name in self.node_names.items():
            if name not in nodes:
                raise SettingsError(f"node_names.{standard}: the camera has no node {name}")
        line = FlashLine(
            nodes,
            self.node_names,
            line=self.line,
            active_low=self.polarity == "active-low",
            user_output=self.user_output,
            pulse_s=self.pulse_ms / 1000,
        )
        return line, Shutter(nodes, self.node_names.get("NUCMode", "NUCMode"), self.nuc_hold)
