"""The daemon's life: start, heartbeats, reloads, and the drain at the end."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import structlog

from inspectd import control
from inspectd.daemon.config import Config, StationConfig
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import Conditions, Ended
from inspectd.daemon.metrics import Metrics
from inspectd.daemon.servers import console, http, systemd
from inspectd.daemon.servers import control as control_server
from inspectd.daemon.servers import events as event_server
from inspectd.daemon.storage import folders
from inspectd.daemon.storage.space import Storage
from inspectd.daemon.supervisor import books, reloading
from inspectd.daemon.supervisor.keeper import STOP_LIMIT_S, Keeper
from inspectd.daemon.supervisor.recorder import Recorder
from inspectd.daemon.supervisor.stations import Stations
from inspectd.errors import InspectdError
from inspectd.events import Event

log = structlog.get_logger()


class Daemon:
    def __init__(self, config: Config, path: Path | None = None) -> None:
        self.on_events: Callable[[Sequence[Event]], None] = lambda _: None
        self.ready = asyncio.Event()
        self._config = config
        self._path = path
        self._metrics = Metrics()
        self._group = asyncio.TaskGroup()
        self._stations = Stations(self._group, self._keeper)
        self._changing = asyncio.Lock()
        self._wake = asyncio.Event()
        self._stopping = asyncio.Event()
        self._reload_wanted = False
        self._reload_error: str | None = None
        self._replaced: dict[str, StationConfig] = {}
        self._failed: list[Keeper] = []

    async def run(self) -> None:
        """Run until every source has ended, or until SIGTERM or SIGINT."""
        file, loop = self._config.file, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self.stop)
        loop.add_signal_handler(signal.SIGINT, self.stop)
        loop.add_signal_handler(signal.SIGHUP, self._want_reload)
        async with AsyncExitStack() as stack:
            stack.enter_context(folders.locked(file.state_dir))
            self._storage = Storage(file.state_dir, file.storage, self._metrics)
            stack.callback(self._storage.journal.close)
            publisher = stack.enter_context(event_server.serve(file.events, file.state_dir / folders.JOURNAL))
            self._recorder = Recorder(self._storage, publisher, self._committed, self._share_conditions)
            stack.enter_context(http.serve(file.metrics, self._metrics.registry, self.status))
            await stack.enter_async_context(control_server.serve(file.state_dir, self._answer))
            if file.console:
                await stack.enter_async_context(console.serve(file.console, file.state_dir))
            async with self._group:
                self._start()
                chores = [self._recorder.run(), self._beat(), self._supervise()]
                tasks = [self._group.create_task(chore) for chore in chores]
                await self._stopping.wait()
                drained = await self._drain()
                self._stations.cancel()
                for task in tasks:
                    task.cancel()
            self._recorder.beat()
        if not drained:
            raise InspectdError("the last events could not be committed; the next start accounts for them")
        if self._failed:
            raise InspectdError("; ".join(f"station {k.name}: {k.status.reason}" for k in self._failed))

    def stop(self) -> None:
        """Drain and end. Asked a second time, end without waiting for the queues."""
        if self._stopping.is_set():
            for keeper in self._stations.keepers.values():
                keeper.cut_short()
        self._stopping.set()

    def status(self) -> control.DaemonStatus:
        stations = {name: keeper.status for name, keeper in self._stations.keepers.copy().items()}
        working = all(station.state in ("running", "finished") for station in stations.values())
        return control.DaemonStatus(
            healthy=bool(stations) and working and self._recorder.health == "ok",
            journal=self._storage.journal.id,
            seq=self._storage.journal.seq,
            storage=self._recorder.health,
            reload_error=self._reload_error,
            stations=stations,
        )

    def _start(self) -> None:
        for last in list(self._recorder.checkpoints.values()):
            self._recorder.add(
                *books.settle(last, Ended("daemon_crashed", "the daemon ended without a drain"))
            )
            self._storage.evidence.discard_staged(last.station)
            self._metrics.shed(last.station, "restart", len(last.owed))
        self._launch(list(self._config.stations))
        file = self._config.file
        log.info(
            "ready",
            events=file.events.bind,
            metrics=file.metrics.bind,
            console=file.console and file.console.bind,
            state_dir=str(file.state_dir),
        )
        systemd.notify("READY=1")
        self.ready.set()

    def _keeper(self, config: StationConfig) -> Keeper:
        state_dir, storage = self._config.file.state_dir, self._storage
        return Keeper(config, state_dir, storage.journal.id, self._recorder, storage.evidence, self._metrics)

    def _launch(self, names: Sequence[str]) -> None:
        if not self._stopping.is_set():
            for name in names:
                self._stations.start(self._config.stations[name], self._wake.set)
            self._share_conditions()

    async def _supervise(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            async with self._changing:
                if self._reload_wanted and self._path and not self._recorder.failure:
                    self._reload_wanted = False
                    await self._reload(self._path)
                await self._roll_back()
                if self._stations.ended:
                    self._failed = [keeper for keeper in self._stations.keepers.values() if keeper.hopeless]
                    self._stopping.set()
            await self._wake.wait()

    async def _drain(self) -> bool:
        systemd.notify("STOPPING=1")
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_LIMIT_S + 3):
                await self._stations.drain(self._stations.keepers)
                await self._recorder.committed()
                return True
        return False

    async def _beat(self) -> None:
        health = "ok"
        while True:
            self._storage.tend()
            self._share_conditions()
            if health != self._recorder.health:
                health = self._recorder.health
                (log.info if health == "ok" else log.error)("storage", health=health)
            self._recorder.beat()
            keepers = self._stations.keepers.values()
            for keeper in keepers:
                keeper.tally.measure_rate()
            running = sum(keeper.status.state == "running" for keeper in keepers)
            systemd.notify(
                "WATCHDOG=1", f"STATUS={running} of {len(keepers)} stations running; storage: {health}"
            )
            self._wake.set()
            await asyncio.sleep(1)

    def _share_conditions(self) -> None:
        paused = self._recorder.failure is not None
        self._metrics.journal_up.set(not paused)
        for keeper in self._stations.keepers.values():
            keeper.set_conditions(Conditions(paused=paused, shed_evidence=self._storage.shed_evidence))

    def _committed(self, events: Sequence[Event]) -> None:
        for event in events:
            if keeper := self._stations.keepers.get(event.station):
                self._metrics.count(event)
                keeper.committed(event)
        self.on_events(events)

    async def _answer(self, request: control.Request) -> control.Reply:
        match request:
            case control.StatusRequest():
                return self.status()
            case control.TriggerRequest():
                return control.Triggered(await self._stations[request.station].trigger(request))
            case control.PreviewRequest() | control.KeepRequest():
                return await self._stations[request.station].look(request)
            case control.ProtectRequest():
                self._storage.evidence.protect(request.folder)
                return control.Done()
            case control.ResetRequest():
                async with self._changing:
                    return control.Archived(str(await self._reset(request.station)))

    async def _reset(self, name: str) -> Path:
        keeper = self._stations[name]
        if self._recorder.failure:
            raise InspectdError("a station cannot be reset while the journal cannot be written")
        books.require_history(keeper.checkpoint)
        self._replaced.pop(name, None)
        await self._stations.drain([name])
        try:
            path, fresh = books.start_afresh(
                keeper.checkpoint, self._config.file.state_dir, self._storage.journal.seq
            )
            self._recorder.add([], fresh)
            await self._recorder.committed()
            log.info("history started afresh", station=name, old=str(path))
            return path
        finally:
            self._launch([name])

    def _want_reload(self) -> None:
        self._reload_wanted = True
        if self._stations.keepers and self._recorder.failure:
            log.warning("the reload waits until the journal can be written")
        self._wake.set()

    async def _reload(self, path: Path) -> None:
        systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            config, changed = await reloading.prepare(path, self._config, self._stations.fingerprints)
        except Exception as error:
            self._refuse_reload(describe(error))
        else:
            self._reload_error = None
            self._metrics.config_ok.set(1)
            keepers = self._stations.keepers
            self._replaced = {
                n: keepers[n].config for n in changed if n in keepers and not keepers[n].hopeless
            }
            self._config, self._storage.settings = config, config.file.storage
            removed = [name for name in self._stations.keepers if name not in config.stations]
            # All stop before any starts, since two stations may have swapped cameras.
            await self._stations.drain([*removed, *changed])
            await self._recorder.committed()
            for name in removed:
                self._stations.forget(name)
                self._metrics.remove_station(name)
            self._launch(changed)
            log.info("reloaded", restarted=changed, removed=removed)
        systemd.notify("READY=1")

    async def _roll_back(self) -> None:
        """Only a camera can judge its nodes, so a station that it refuses goes back to its old settings."""
        for name in [name for name in self._replaced if self._stations[name].hopeless]:
            self._refuse_reload(f"stations.{name}: {self._stations[name].status.reason}")
            self._config.stations[name] = self._replaced.pop(name)
            await self._stations.drain([name])
            self._launch([name])

    def _refuse_reload(self, reason: str) -> None:
        self._reload_error = reason
        self._metrics.config_ok.set(0)
        log.error("reload refused; the old configuration stays", reason=reason)
