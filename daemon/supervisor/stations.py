"""The set of stations, which reloads and resets change while the others go on."""

import asyncio
import os
from collections.abc import Callable, Iterable

from inspectd.daemon.config import StationConfig
from inspectd.daemon.supervisor.keeper import Keeper
from inspectd.daemon.supervisor.reloading import fingerprint
from inspectd.errors import InspectdError
from inspectd.settings import choices

MOST_LANES = 4  # Python's lock leaves little for a fifth thread, and each holds a frame's working memory.


class Stations:
    def __init__(self, group: asyncio.TaskGroup, make: Callable[[StationConfig], Keeper]) -> None:
        self.keepers: dict[str, Keeper] = {}
        self.fingerprints: dict[str, bytes] = {}
        self._group = group
        self._make = make
        self._altered = False
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def __getitem__(self, name: str) -> Keeper:
        if name not in self.keepers:
            raise InspectdError(f"there is no station `{name}`; {choices(name, self.keepers)}")
        return self.keepers[name]

    @property
    def ended(self) -> bool:
        """Wrong settings end a daemon that has just started, but not one that a reload can put right."""
        return all(
            self._tasks[name].done() or (keeper.hopeless and not self._altered)
            for name, keeper in self.keepers.items()
        )

    def start(self, config: StationConfig, on_end: Callable[[], None]) -> None:
        keeper = self.keepers[config.name] = self._make(config)
        share = len(os.sched_getaffinity(0)) // len(self.keepers)
        for each in self.keepers.values():
            each.lanes = min(max(share, 1), MOST_LANES)
        self.fingerprints[config.name] = fingerprint(config)
        self._tasks[config.name] = self._group.create_task(keeper.run())
        self._tasks[config.name].add_done_callback(lambda _: on_end())

    async def drain(self, names: Iterable[str]) -> None:
        self._altered = True
        running = [name for name in names if name in self.keepers]
        for name in running:
            self.keepers[name].stop()
        if running:
            await asyncio.wait([self._tasks[name] for name in running])

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def forget(self, name: str) -> None:
        del self.keepers[name], self.fingerprints[name], self._tasks[name]
