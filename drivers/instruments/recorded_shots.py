"""Shots from a video output or from files, where something else fires the lamps."""

import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from inspectd.driver import Driver
from inspectd.drivers.files.folder import parent
from inspectd.drivers.files.intake import Cursor
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.drivers.instruments.recording import join_cursor
from inspectd.drivers.instruments.shots import Recipe, ShotCutter
from inspectd.errors import TriggerRefused
from inspectd.frame import Frame, Lost


class Take:
    """A video, a stack, or the single images of a folder. A shot lies within one take."""

    def __init__(self, recipe: Recipe, fps: float, name: str | None, *, reported: bool) -> None:
        """`reported` says that an event already stands for this take, so that it need hold no flash."""
        self.name = name
        self._cutter, self._fps, self._reported = ShotCutter(recipe), fps, reported
        self._last: Frame | None = None
        self._seen = 0
        self._steps_s: deque[float] = deque(maxlen=9)

    def fits(self, frame: Frame) -> bool:
        return not self._last or frame.pixels.shape[:2] == self._last.pixels.shape[:2]

    def see(self, frame: Frame) -> Iterator[Frame]:
        time = self._seen / self._fps if frame.media_s is None else frame.media_s
        for shot in (self._cutter.lose(self._dropped_before(frame)), self._cutter.see(frame, time)):
            if shot:
                self._reported = True
                yield shot
        self._last = frame
        self._seen += 1

    def end(self) -> Iterator[Frame]:
        """A take without any flash is reported too, for its plate was not inspected."""
        if (self._cutter.flashed or not self._reported) and (shot := self._cutter.end()):
            yield shot

    def _dropped_before(self, frame: Frame) -> int:
        """A video shows the frames that it dropped only by its times."""
        if not self._last or self._last.media_s is None or frame.media_s is None:
            return 0
        self._steps_s.append(step := frame.media_s - self._last.media_s)
        usual = statistics.median_low(self._steps_s)
        return round(step / usual) - 1 if 0 < 1.75 * usual < step else 0


class RecordedShots(Instrument):
    """After a restart, `take` names the take of the last event, and `cursor` is the source's."""

    def __init__(
        self, source: Driver, recipe: Recipe, fps: float, take: str | None, cursor: bytes | None
    ) -> None:
        super().__init__(source)
        self.total = None
        self._recipe, self._fps = recipe, fps
        self._take = Take(recipe, fps, take, reported=True)
        self._cursor = Cursor.decode(cursor)

    def frames(self) -> Iterator[Frame | Lost | None]:
        for item in self._shots():
            yield item and replace(item, cursor=join_cursor(self._take.name, item.cursor))

    def trigger(self, tag: str) -> None:
        raise TriggerRefused("this station cuts shots from a recording, and has no line to fire the lamps")

    def _shots(self) -> Iterator[Frame | Lost | None]:
        for item in self.source.frames():
            if item:
                name, ends = self._place(item)
                if isinstance(item, Lost):
                    # It may have held a whole shot, so it is reported even between shots.
                    yield from self._start(name, reported=True)
                    yield item
                    continue
                if name != self._take.name or not self._take.fits(item):
                    yield from self._start(name, reported=self.live)  # A stream may idle for hours.
                yield from self._take.see(item)
                if ends:
                    yield from self._start(name, reported=True)
            yield None
        yield from self._take.end()

    def _start(self, name: str, *, reported: bool) -> Iterator[Frame]:
        yield from self._take.end()
        self._take = Take(self._recipe, self._fps, name, reported=reported)

    def _place(self, item: Frame | Lost) -> tuple[str, bool]:
        """The name of the item's take, and whether it is known to end it."""
        before, now = self._cursor, Cursor.decode(item.cursor)
        self._cursor = now
        if now and (now.place or (before and before.place and before.row == now.row)):
            return f"{now.row} {item.source}", not now.place  # The row tells apart two files of one name.
        return parent(item.source or ""), False
