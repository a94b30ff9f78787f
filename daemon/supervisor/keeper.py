"""Keeps one station running: starts its process, records its reports, and restarts it."""

import asyncio
from contextlib import suppress
from pathlib import Path

import structlog

from inspectd.control import KeepRequest, PreviewRequest, Refusal, Reply, StationStatus, TriggerRequest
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
from inspectd.daemon.supervisor.restarts import Restarts
from inspectd.daemon.supervisor.tally import Tally
from inspectd.daemon.supervisor.triggers import Triggers
from inspectd.daemon.supervisor.viewers import Viewers
from inspectd.errors import TriggerRefused
from inspectd.events import Defect, Event, Gap, Result, State, Status

OPENING_SILENCE_S = 20.0
STOP_LIMIT_S = 25.0

log = structlog.get_logger()


class Keeper:
    def __init__(
        self,
        config: StationConfig,
        state_dir: Path,
        journal: str,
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
        self.lanes = 1
        """How many frames its next process may inspect at once."""
        self._state_dir = state_dir
        self._journal = journal
        self._recorder = recorder
        self._evidence = evidence
        self._metrics = metrics
        self._log = log.bind(station=self.name)
        self._conditions = Conditions()
        self._process: StationProcess | None = None
        self._triggers = Triggers()
        self._viewers = Viewers(self.name, evidence, lambda why: metrics.shed(self.name, why, 1))
        self._stopping = asyncio.Event()
        self._announced: Status | None = None
        self._has_run = False
        self._restarts = Restarts()
        for checkpoint in books.take_over(config, recorder.checkpoints.values()):
            recorder.add([], checkpoint)
        metrics.add_station(self.name)

    @property
    def checkpoint(self) -> Checkpoint:
        return self._recorder.checkpoints[self.name, self.config.pipeline_type]

    async def run(self) -> None:
        while not self._stopping.is_set():
            ended = await self._run_process()
            delay = self._restarts.end(ended, progressed=self.checkpoint.next_id > 0)
            await self._close_books(self.checkpoint, ended)
            if ended.cause == "finished":
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), delay)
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
        return trigger.outcome if request.wait or isinstance(trigger.outcome, Gap) else None

    async def look(self, request: PreviewRequest | KeepRequest) -> Reply:
        if self.status.state != "running" or self._process is None:
            return Refusal(f"the station is {self.status.state}")
        return await self._viewers.ask(request, self._process.send)

    def committed(self, event: Event) -> None:
        self.tally.count(event)
        if isinstance(event, Result | Gap):
            self._triggers.resolve(event)

    async def _run_process(self) -> Ended:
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
            journal=self._journal,
            acquisition=starting.seq,
            lanes=self.lanes,
            careful=self._restarts.died,
            checkpoint=books.for_driver(self.checkpoint, config.driver_type),
            skip_first=self._restarts.begin(),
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
                    if self._recorder.failure:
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
            case messages.Seen() | messages.Staged():
                self._viewers.take(message)
            case messages.Loaded():
                self.hopeless = False
                process.silence_limit_s = OPENING_SILENCE_S
                self.status.model, self.status.provider = message.model, message.provider
                self._metrics.loaded(self.name, message)
                self._log.info("model loaded", model=message.model, provider=message.provider)
                if message.fallback:
                    self._log.error("the CPU runs this model in place of CUDA", reason=message.fallback)
            case messages.FirstFrame():
                self._restarts.suspect = "pipeline"
            case messages.Absent():
                self._announce("down", message.reason)
            case messages.Opened():
                process.silence_limit_s = (
                    self.config.settings.stall_limit_s(message.live) + 2 * messages.TICK_S
                )
                self.status.source = redact(message.description)
                self._has_run = True
                self._restarts.suspect = None if message.live else "driver"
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
            last = self._announced = Status(
                station=self.name, time=now(), model=self.status.model, state=state, reason=reason
            )
            self.status.state, self.status.reason = state, reason
            self._recorder.add([last])
            self._metrics.state(self.name, state)
            write = self._log.error if state in ("down", "paused") else self._log.info
            write(
                f"station {state}", reason=reason, source=self.status.source if state == "running" else None
            )
        return last

    def cut_short(self) -> None:
        if self._process:
            self._process.kill(Ended("shutdown", "the station was stopped before it had drained"))
