"""The interface of a source of frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from inspectd.errors import TriggerRefused
from inspectd.frame import Frame, Lost
from inspectd.settings import Settings


class Driver(ABC):
    """An open source. One thread calls all its methods, so it needs no locks.

    The runtime numbers what `frames` yields, so a driver cannot skip or repeat an id.
    """

    description: str
    """What was opened, in one line."""
    live: bool = True
    """A live source loses frames when the queue is full. Any other waits, and resumes from its cursor."""
    total: int | None = None
    """How many frames there are, where that is cheap to know."""

    @abstractmethod
    def frames(self) -> Iterator[Frame | Lost | None]:
        """Start acquiring. Yield None about every 50 ms of waiting, to show that the driver is alive.

        Return when the source has ended, and raise SourceError when it has gone away.
        """

    def trigger(self, tag: str) -> None:
        """Take one frame or shot. `frames` then yields exactly one Frame or Lost with this tag."""
        raise TriggerRefused("this station has no software trigger")

    def readings(self) -> dict[str, float]:
        """The instrument's state, by names that end in their unit: `sensor_temperature_celsius`."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the source. It must not raise, even after the source has gone away."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    """What the runtime tells a driver as it opens."""

    folder: Path | None = None
    """The driver's own folder, which lasts over restarts. None where no state is kept."""
    cursor: bytes | None = None
    """The cursor of the last frame whose events were committed. It may stem from other settings."""
    shots: bool = False
    """Whether a stack of images is wanted as one shot."""
    runs: bool = False
    """Whether an array is a run, with a row for each sensor, and is wanted in chunks of bounded length."""
    unrelated: bool = False
    """Each file is a run of its own, although a folder's images would otherwise be taken as consecutive."""
    skip_next: bool = False
    """Reading on from the cursor keeps crashing or hanging. The file there is to be `Lost`, unread."""


class DriverSettings(Settings, frozen=True, kw_only=True):
    """The `driver` table of a station. An entry point in `inspectd.drivers` names a subclass."""

    def open(self, opening: Opening) -> Driver:
        """Connect and apply the settings, without acquiring or firing anything."""
        raise NotImplementedError
