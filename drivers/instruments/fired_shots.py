"""The procedure of a shot: hold the shutter, take cold frames, fire, and take the cooling."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from inspectd.drivers.genicam import Camera
from inspectd.drivers.genicam.nodes import Nodes
from inspectd.drivers.instruments.flash_line import FlashLine
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.drivers.instruments.recharge import Recharge
from inspectd.drivers.instruments.shots import Recipe, ShotCutter
from inspectd.errors import InspectdError, SettingsError, TriggerRefused
from inspectd.frame import Frame, Lost
from inspectd.settings import choices

PATIENCE_S = 1.0
"""How late the cold frames, and then the flash, may be."""


class Shutter:
    """The camera's shutter calibration (NUC), which freezes and shifts the image while it runs."""

    def __init__(self, nodes: Nodes, name: str, hold: str) -> None:
        self._nodes, self._name, self._hold = nodes, name, hold
        self.can_hold = name in nodes
        self._usual: str | None = None
        if name in nodes and hold not in nodes.entries(name):
            raise SettingsError(f"nuc_hold: {name} cannot be `{hold}`; {choices(hold, nodes.entries(name))}")
        nodes.prefer(name, "Automatic")  # A crash during a shot left it held. `nodes` may still overrule.

    def hold(self) -> None:
        if usual := self._nodes.get(self._name):
            self._nodes.set(self._name, self._hold)
            self._usual = usual

    def release(self) -> None:
        if self._usual:
            self._nodes.set(self._name, self._usual)
            self._usual = None


@dataclass(slots=True)
class _Shot:
    tag: str
    cutter: ShotCutter
    deadline: float
    fired: bool = False


class FiredShots(Instrument):
    def __init__(
        self, camera: Camera, line: FlashLine, shutter: Shutter, recharge: Recharge | None, recipe: Recipe
    ) -> None:
        super().__init__(camera)
        self.description += f", flash pulse timed by {line.timer or 'this host'}"
        if not shutter.can_hold:
            self.description += ", shutter calibration NOT held off (name its node in `node_names.NUCMode`)"
        self._line, self._shutter, self._recharge, self._recipe = line, shutter, recharge, recipe
        self._patience_s = PATIENCE_S + recipe.cold_frames * camera.period_s
        self._shot: _Shot | None = None

    def trigger(self, tag: str) -> None:
        if not self._recharge:
            raise TriggerRefused("the lamps are fired only where their recharge time can be stored")
        if remaining := self._recharge.remaining_s():
            raise TriggerRefused(f"the lamps are recharging for another {remaining:.1f} s")
        if self._shot:
            raise TriggerRefused("a shot is under way")
        self._shutter.hold()
        self._shot = _Shot(tag, ShotCutter(self._recipe), time.monotonic() + self._patience_s)

    def frames(self) -> Iterator[Frame | Lost | None]:
        for item in self.source.frames():
            if (shot := self._shot) and (outcome := self._advance(shot, item)):
                self._shot = None
                self._shutter.release()
                yield replace(outcome, tag=shot.tag)
            else:
                yield None

    def readings(self) -> dict[str, float]:
        remaining = self._recharge.remaining_s() if self._recharge else 0.0
        return {**super().readings(), "flash_recharge_seconds": remaining}

    def close(self) -> None:
        with suppress(InspectdError):
            self._line.rest()
            self._shutter.release()
        super().close()

    def _advance(self, shot: _Shot, item: Frame | Lost | None) -> Frame | Lost | None:
        cutter, outcome = shot.cutter, None
        if isinstance(item, Frame):
            outcome = cutter.see(item, item.captured if item.media_s is None else item.media_s)
        elif item:
            outcome = cutter.lose(item.count)
        late = time.monotonic() > shot.deadline
        if shot.fired:
            return outcome or (cutter.end() if late and not cutter.flashed else None)
        if late:
            return Lost(reason="not_fired", detail="the camera gave no steady cold frames in time")
        if cutter.flashed:  # Something else changed the scene, and must not be taken for the flash.
            shot.cutter = ShotCutter(self._recipe)
        return self._fire(shot) if shot.cutter.ready else None

    def _fire(self, shot: _Shot) -> Lost | None:
        assert self._recharge
        try:
            self._recharge.begin()
        except OSError as error:
            return Lost(reason="not_fired", detail=f"the recharge time cannot be stored: {error}")
        if time.monotonic() > shot.deadline:
            return Lost(reason="not_fired", detail="storing the recharge time took too long")
        self._line.pulse()
        with suppress(OSError):  # The first record is early by the time that it took to store.
            self._recharge.begin()
        shot.fired, shot.deadline = True, time.monotonic() + self._patience_s
        return None
