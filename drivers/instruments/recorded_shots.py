"""Shots from a video output or from files, where something else fires the lamps."""

import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from inspectd.driver import Driver
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.drivers.instruments.recording import join_cursor
from inspectd.drivers.instruments.shots import Recipe, ShotCutter
from inspectd.errors import TriggerRefused
from inspectd.frame import Frame, Lost


class Take:
    """A video, a stack, or a run of single images. A shot lies within one take.

    `shot_in` names the file of the last shot before a restart, if this take may be the rest of that one.
    """

    def __init__(self, recipe: Recipe, fps: float, shot_in: str | None = None) -> None:
        self._cutter, self._fps, self._shot_in = ShotCutter(recipe), fps, shot_in
        self._last: Frame | None = None
        self._seen = 0
        self._one_file = self._had_shot = False
        self._steps_s: deque[float] = deque(maxlen=9)

    def goes_on_with(self, frame: Frame) -> bool:
        if not self._last:
            return True
        singles = not self._one_file and frame.media_s is None
        return frame.pixels.shape[:2] == self._last.pixels.shape[:2] and (
            singles or frame.source == self._last.source
        )

    def see(self, frame: Frame) -> Iterator[Frame]:
        time = self._seen / self._fps if frame.media_s is None else frame.media_s
        for shot in (self._cutter.lose(self._dropped_before(frame)), self._cutter.see(frame, time)):
            if shot:
                self._had_shot = True
                yield shot
        self._one_file = self._last is not None and frame.source == self._last.source
        self._last = frame
        self._seen += 1

    def end(self) -> Iterator[Frame]:
        """A take without any flash is reported too, for its plate was not inspected."""
        if not self._last:
            return
        resumed = self._shot_in is not None and (self._last.source == self._shot_in or not self._one_file)
        if (self._cutter.flashed or not (self._had_shot or resumed)) and (shot := self._cutter.end()):
            yield shot

    def _dropped_before(self, frame: Frame) -> int:
        """A video shows the frames that it dropped only by its times."""
        if not self._last or self._last.media_s is None or frame.media_s is None:
            return 0
        self._steps_s.append(step := frame.media_s - self._last.media_s)
        usual = statistics.median_low(self._steps_s)
        return round(step / usual) - 1 if 0 < 1.75 * usual < step else 0


class RecordedShots(Instrument):
    def __init__(self, source: Driver, recipe: Recipe, fps: float, shot_in: str | None) -> None:
        super().__init__(source)
        self.total = None
        self._recipe, self._fps, self._shot_in = recipe, fps, shot_in

    def frames(self) -> Iterator[Frame | Lost | None]:
        for item in self._shots():
            yield item and replace(item, cursor=join_cursor(item.source or "", item.cursor))

    def trigger(self, tag: str) -> None:
        raise TriggerRefused("this station cuts shots from a recording, and has no line to fire the lamps")

    def _shots(self) -> Iterator[Frame | Lost | None]:
        take = Take(self._recipe, self._fps, self._shot_in)
        for item in self.source.frames():
            if isinstance(item, Lost):
                # It may have held a whole shot, so it is reported even between shots.
                yield from take.end()
                yield item
                take = Take(self._recipe, self._fps, item.source or "")
            elif item:
                if not take.goes_on_with(item):
                    yield from take.end()
                    take = Take(self._recipe, self._fps)
                yield from take.see(item)
            yield None
        yield from take.end()
