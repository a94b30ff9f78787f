"""Keeps one station running: starts its process, records its reports, and restarts it."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import structlog
from msgspec.structs import replace

from inspectd.control import StationStatus, TriggerRequest
from inspectd.daemon import messages
from inspectd.daemon.clock import now
from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import redact
from inspectd.daemon.messages import Checkpoint, Conditions, Ended, Launch, Message, Report
from inspectd.daemon.metrics import Metrics
from inspectd.daemon.storage.evidence import EvidenceStore
from inspectd.daemon.supervisor import books
from inspectd.daemon.supervisor.process import StationProcess, spawn
from inspectd.daemon.supervisor.recorder import Recorder
from inspectd.daemon.supervisor.tally import Tally
from inspectd.daemon.supervisor.triggers import Triggers
from inspectd.errors import TriggerRefused
from inspectd.events import Defect, Event, Gap, Result, State, Status

MOST_BACK_OFF_S = 2.0
MISCONFIGURED_RETRY_S = 10.0
OPENING_SILENCE_S = 20.0
STOP_LIMIT_S = 25.0

log = structlog.get_logger()


class Keeper:
    def __init__(
        self,
        config: StationConfig,
        state_dir: Path,
        recorder: Recorder,
        evidence: EvidenceStore,
        metrics: Metrics,
    ) -> None:
        self.config = config
        self.name = config.name
        self.status = StationStatus(pipeline=config.pipeline_type)
        self.tally = Tally(self.status)
        self.hopeless = False
        """It has never run, and its settings are to blame."""
        self._state_dir = state_dir
        self._recorder = recorder
        self._evidence = evidence
        self._metrics = metrics
        self._log = log.bind(station=self.name)
        self._conditions = Conditions()
        self._process: StationProcess | None = None
        self._triggers = Triggers()
        self._stopping = asyncio.Event()
        self._announced: Status | None = None
        self._has_run = self._began_files = False
        metrics.add_station(self.name)

    @property
    def checkpoint(self) -> Checkpoint:
        blank = Checkpoint(station=self.name, pipeline=self.config.pipeline_type)
        last, driver = self._recorder.checkpoints.get(blank.key, blank), self.config.driver_type
        return last if last.driver == driver else replace(last, driver=driver, cursor=None)

    async def run(self) -> None:
        failures = strikes = 0
        while not self._stopping.is_set():
            started, self._began_files = time.monotonic(), False
            ended = await self._run_process(skip_first=strikes >= 2)
            last = self.checkpoint
            died = ended.cause in ("station_crashed", "station_stalled")
            strikes = strikes + 1 if died and self._began_files and last.next_id == 0 else 0
            await self._close_books(last, ended)
            if ended.cause == "finished":
                return
            failures = 0 if time.monotonic() - started > 10 else failures + 1
            delay = min(0.05 * 2 ** min(failures, 8), MOST_BACK_OFF_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    MISCONFIGURED_RETRY_S if ended.cause == "misconfigured" else delay
                ):
                    await self._stopping.wait()
        if not self.hopeless:
            self._announce("stopped")

    def stop(self) -> None:
        """Drain and stop. A drain that overruns is cut short, and leaves a gap."""
        self._stopping.set()
        asyncio.get_running_loop().call_later(STOP_LIMIT_S, self.cut_short)
        if self._process:
            self._process.send(messages.Stop())

    def set_conditions(self, conditions: Conditions) -> None:
        if conditions == self._conditions:
            return
        self._conditions = conditions
        if self._process:
            self._process.send(conditions)
        if self.status.state in ("running", "paused"):
            self._announce_open()

    async def trigger(self, request: TriggerRequest) -> Result | Gap | None:
        if self.status.state != "running" or self._process is None:
            why = f": {self.status.reason}" if self.status.reason else ""
            raise TriggerRefused(f"the station is {self.status.state}{why}")
        trigger = self._triggers.add(request.tag)
        self._process.send(messages.Fire(request.tag, request.deadline))
        await trigger.answered.wait()
        if trigger.refusal is not None:
            raise TriggerRefused(trigger.refusal)
        if request.wait:
            await trigger.done.wait()
        return trigger.outcome if request.wait else None

    def committed(self, event: Event) -> None:
        self.tally.count(event)
        if isinstance(event, Result | Gap):
            self._triggers.resolve(event)

    async def _run_process(self, skip_first: bool) -> Ended:
        # An acquisition is named after the `seq` of its `starting` event, which no restart can reuse.
        starting = self._announce("starting")
        await self._recorder.committed()
        if self._stopping.is_set():
            return Ended("stopped")
        config = self.config
        launch = Launch(
            name=self.name,
            base=str(config.base),
            settings=config.settings,
            state_dir=str(self._state_dir),
            acquisition=starting.seq,
            checkpoint=self.checkpoint,
            skip_first=skip_first,
        )
        try:
            async with spawn(launch) as process:
                self._process, self.status.pid = process, process.pid
                process.send(self._conditions)
                if self._stopping.is_set():
                    process.send(messages.Stop())
                while True:
                    for message in await process.receive():
                        if isinstance(message, Ended):
                            return message
                        self._take(message, process)
                    await self._recorder.committed()
        except OSError as error:
            return Ended("station_crashed", f"cannot start the station's process: {error}")
        finally:
            self._process = self.status.pid = None

    def _take(self, message: Message, process: StationProcess) -> None:
        match message:
            case Report():
                self._record(message)
            case messages.Pulse():
                self._metrics.pulse(self.name, message)
            case messages.Fired():
                self._triggers.answer(message.refusal)
            case messages.Loaded():
                process.silence_limit_s = OPENING_SILENCE_S
                self.status.model, self.status.provider = message.model, message.provider
                self._metrics.loaded(self.name, message)
                self._log.info("model loaded", model=message.model, provider=message.provider)
                if message.fallback:
                    self._log.error("the CPU runs this model in place of CUDA", reason=message.fallback)
            case messages.FirstFrame():
                self._began_files = True
            case messages.Absent():
                self.hopeless = False
                self._announce("down", message.reason)
            case messages.Opened():
                process.silence_limit_s = (
                    self.config.settings.stall_limit_s(message.live) + 2 * messages.TICK_S
                )
                self.status.source = redact(message.description)
                self._has_run, self.hopeless = True, False
                self._announce_open()

    def _record(self, report: Report) -> None:
        defects = [event for event in report.events if isinstance(event, Defect)]
        if defects and (report.shed or not self._evidence.adopt(defects)):
            self._metrics.shed(self.name, report.shed or "write_error", len(defects))
        self._metrics.timed(self.name, report.stage_s)
        self._recorder.add(report.events, report.checkpoint)

    async def _close_books(self, last: Checkpoint, ended: Ended) -> None:
        self._recorder.add(*books.settle(last, ended))
        self._evidence.discard_staged(self.name)
        if last.owed:
            self._metrics.shed(self.name, "restart", len(last.owed))
        orderly = ended.cause in books.ORDERLY
        self._metrics.ended(self.name, None if orderly else ended.cause)
        if ended.cause == "finished":
            self._announce("finished")
        elif not orderly:
            self._announce("down", ended.detail)
        await self._recorder.committed()
        self._triggers.refuse_rest("the station ended before it could fire")
        self.hopeless = ended.cause == "misconfigured" and not self._has_run

    def _announce_open(self) -> None:
        if self._conditions.paused:
            self._announce("paused", "the journal cannot be written")
        else:
            self._announce("running")

    def _announce(self, state: State, reason: str | None = None) -> Status:
        last = self._announced
        if last is None or (last.state, last.reason) != (state, reason):
            last = self._announced = Status(station=self.name, time=now(), state=state, reason=reason)
            self.status.state, self.status.reason = state, reason
            self._recorder.add([last])
            write = self._log.error if state in ("down", "paused") else self._log.info
            write(
                f"station {state}", reason=reason, source=self.status.source if state == "running" else None
            )
        return last

    def cut_short(self) -> None:
        if self._process:
            self._process.kill(Ended("shutdown", "the station was stopped before it had drained"))
