"""A camera under a track car. Each frame carries its chainage."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from inspectd.driver import Driver, Opening
from inspectd.drivers.genicam import Camera
from inspectd.drivers.instruments.instrument import Instrument
from inspectd.drivers.instruments.odometer import Odometer
from inspectd.drivers.instruments.recording import SourceSettings, join_cursor, split_cursor
from inspectd.errors import SettingsError
from inspectd.frame import Frame, Lost

RUN_ENDS_S = 600
"""A live run that goes by the clock is not taken up again after a longer break than this."""


class TrackCarSettings(SourceSettings, frozen=True, kw_only=True):
    """A track car's camera, stream or video, and one way to tell the chainage."""

    trigger: str | None = None
    """The camera's input that the wheel encoder drives, or `Off`. By default, as the camera is set."""
    metres_per_frame: Annotated[float, Meta(ge=-1000, le=1000)] | None = None
    """The distance between the frames of a distance-triggered camera. Negative where chainage falls."""
    speed_m_s: Annotated[float, Meta(ge=-200, le=200)] | None = None
    """The car's constant speed. Negative where chainage falls."""
    odometer: Path | None = None
    """A CSV file of chainage against time since the first frame, or against frame number from 0."""
    start_m: Annotated[float, Meta(ge=-1e8, le=1e8)] = 0.0
    """The chainage of the first frame. With `odometer`, it is added to the file's values."""
    fps: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """The frame rate of images and stacks that carry no times."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if [self.metres_per_frame, self.speed_m_s, self.odometer].count(None) != 2:
            raise ValueError("give exactly one of `metres_per_frame`, `speed_m_s` and `odometer`")
        if self.trigger and (self.path or self.url):
            raise ValueError("`trigger` needs a GenICam camera")

    def open(self, opening: Opening) -> Driver:
        distance, by_time = self._distance()
        progress, cursor = split_cursor(opening.cursor, Progress)
        source = self.recording(opening, cursor, by_folder=False) or Camera(self, trigger=self.trigger)
        run = repr(self.path or (self.start_m, self.metres_per_frame, self.speed_m_s, self.odometer))
        if progress is None or progress.run != run:
            progress = Progress(run)
        return TrackCar(source, self, distance, by_time, progress)

    def _distance(self) -> tuple[Callable[[float], float | None], bool]:
        """Metres travelled as a function of seconds (True) or of frames (False)."""
        if self.odometer:
            odometer = Odometer.read(self.odometer)
            return odometer.at, odometer.by_time
        rate = self.speed_m_s or self.metres_per_frame or 0.0
        return (lambda x: rate * x), self.speed_m_s is not None


class Progress(Struct, array_like=True):
    """How far a run has come. It travels in the cursor, so chainage goes on over a restart."""

    run: str
    frames: int = 0
    time_s: float = 0.0
    wall_s: float = 0.0
    """When the last frame came, by the only clock that goes on over a reboot."""
    file: str | None = None
    media_s: float | None = None
    period_s: float = 0.0
    lost: int = 0
    """How many frames of `file` were lost since its last whole one."""


class TrackCar(Instrument):
    def __init__(
        self,
        source: Driver,
        settings: TrackCarSettings,
        distance: Callable[[float], float | None],
        by_time: bool,
        progress: Progress,
    ) -> None:
        super().__init__(source)
        self._settings, self._distance, self._by_time, self._progress = settings, distance, by_time, progress
        self._reconnected = source.live

    def frames(self) -> Iterator[Frame | Lost | None]:
        progress = self._progress
        for item in self.source.frames():
            if item is None:
                yield None
                continue
            if isinstance(item, Frame):
                metres = self._distance(self._time_of(item) if self._by_time else progress.frames)
                item = replace(item, chainage_m=None if metres is None else self._settings.start_m + metres)
            elif item.source == progress.file:
                progress.lost += item.count
            progress.frames += item.count
            yield replace(item, cursor=join_cursor(progress, item.cursor))

    def _time_of(self, frame: Frame) -> float:
        """Seconds since the run's first frame. Each video of a folder follows on from the one before."""
        progress = self._progress
        if frame.media_s is None:
            if not self._settings.fps:
                raise SettingsError(f"fps: this key is required, because {frame.source} carries no times")
            return progress.frames / self._settings.fps
        wall_s = time.time() - (time.monotonic() - frame.captured)
        if self._reconnected:  # The camera's clock has started anew, and the car went on meanwhile.
            away_s = wall_s - progress.wall_s
            step = away_s if 0 <= away_s < RUN_ENDS_S else -progress.time_s
        elif (
            progress.media_s is not None
            and frame.source == progress.file
            and frame.media_s >= progress.media_s
        ):
            step = frame.media_s - progress.media_s
            progress.period_s = step / (1 + progress.lost)
        elif self.live:
            step = progress.period_s
        else:  # A file's clock starts at zero, even where its first frames are damaged.
            step = (1 + progress.lost) * progress.period_s + frame.media_s
        progress.time_s += step
        progress.file, progress.media_s, progress.wall_s = frame.source, frame.media_s, wall_s
        progress.lost, self._reconnected = 0, False
        return progress.time_s
