"""A station's process. Commands come on standard input, and reports go to the socket given by number."""

import gc
import os
import socket
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec
import structlog

from inspectd.config import MB
from inspectd.daemon import config as configuration
from inspectd.daemon import logs, messages
from inspectd.daemon.children import end_with_parent
from inspectd.daemon.config import StationConfig
from inspectd.daemon.messages import (
    TICK_S,
    Conditions,
    Ended,
    Fire,
    Launch,
    Loaded,
    Look,
    Opened,
    Pulse,
    Stop,
)
from inspectd.daemon.station.acquisition import Acquisition
from inspectd.daemon.station.deputy import Deputy
from inspectd.daemon.station.evidence import EvidenceWriter
from inspectd.daemon.station.inspector import Inspector
from inspectd.daemon.station.lanes import Lanes
from inspectd.daemon.station.ledger import Ledger
from inspectd.daemon.station.preview import Previews
from inspectd.daemon.station.queue import FrameQueue
from inspectd.daemon.station.reporter import Reporter
from inspectd.daemon.storage.folders import driver_folder, staging_folder
from inspectd.daemon.storage.sheet import Sheet
from inspectd.errors import InspectdError
from inspectd.pipeline import Pipeline

DRAIN_S = 10
RECONNECT_DRAIN_S = 1.5
CLOSE_S = 5
MOST_STUCK_THREADS = 3

log = structlog.get_logger()


class Station:
    def __init__(self, launch: Launch, config: StationConfig, pipeline: Pipeline, ledger: Ledger) -> None:
        assert launch.state_dir
        state_dir, books = Path(launch.state_dir), ledger.checkpoint
        books.model = pipeline.model
        opening = replace(
            config.pipeline.opening(),
            folder=driver_folder(state_dir, config.name),
            cursor=books.cursor,
            skip_next=launch.skip_first == "driver",
        )
        inspector = Inspector(config, pipeline, launch.acquisition, books.tracker)
        self._settings = config.settings
        self._ledger = ledger
        self._paused = False
        self._queue = FrameQueue(config.settings.queue_mb * MB)
        blank = Sheet(
            journal=launch.journal, station=config.name, pipeline=config.pipeline_type, model=pipeline.model
        )
        self._evidence = EvidenceWriter(staging_folder(state_dir, config.name), ledger, blank)
        self._previews = Previews(self._evidence, ledger)
        reporter = Reporter(
            inspector, ledger, self._evidence, self._previews, config.settings.keep_every, launch.careful
        )
        # A GPU is shared by threads, since another process would take its memory a second time.
        on_gpu = pipeline.provider.startswith("CUDA")
        judges = [
            (inspector if on_gpu else Deputy(config, pipeline, inspector)).judge
            for _ in range(1, launch.lanes)
        ]
        self._lanes = Lanes([inspector.judge, *judges], self._queue, reporter)
        self._acquisition = Acquisition(
            config, opening, launch.acquisition, launch.skip_first == "pipeline", self._queue, ledger
        )

    def run(self, commands: BinaryIO) -> Ended:
        """Watch the other threads until all is reported. Time is counted in ticks, which a suspended or
        starved process does not collect."""
        source = self._acquisition
        self._obey(commands.readline())
        threading.Thread(target=self._listen, args=(commands,), name="commands", daemon=True).start()
        source.start()
        draining_s = 0.0
        while not self._lanes.done.wait(TICK_S):
            self._pulse()
            if self._paused:
                continue
            source.idle_s += TICK_S
            if source.hung:
                source.end(Ended("source_hung", "the driver stopped responding"))
            limit_s = self._settings.frame_limit_s(source.live is not False)
            if self._evidence.overdue(limit_s):
                return Ended("station_stalled", "the writing of evidence stopped responding")
            if not self._watch_lanes(limit_s):
                return Ended("station_stalled", "the tracker stopped responding")
            # A backlog must not keep the station from its camera, which may be back at any moment.
            fault = source.ended if source.ended and source.ended.detail else None
            draining_s += TICK_S * bool(fault or source.stopping.is_set())
            if draining_s > (RECONNECT_DRAIN_S if fault else DRAIN_S):
                source.end(Ended("stopped"))
                if source.live:
                    self._queue.drop_all(fault.cause if fault else "shutdown")
        for _ in range(round((1 if source.hung else CLOSE_S) / TICK_S)):
            source.join(TICK_S)
            if source.is_alive():
                self._pulse()
        assert source.ended
        return source.ended

    def _pulse(self) -> None:
        self._ledger.send(Pulse(self._queue.bytes, self._acquisition.readings))

    def _watch_lanes(self, limit_s: float) -> bool:
        lanes = self._lanes
        lanes.report_held()
        lanes.busy_s += TICK_S
        if lanes.busy_s <= limit_s + TICK_S:
            return True
        if lanes.give_up(limit_s) and lanes.stuck_threads > MOST_STUCK_THREADS:
            self._acquisition.end(Ended("station_stalled", "the pipeline keeps hanging"))
        return lanes.busy_s <= limit_s + DRAIN_S

    def _listen(self, commands: BinaryIO) -> None:
        for line in commands:
            self._obey(line)
        os._exit(1)

    def _obey(self, line: bytes) -> None:
        match msgspec.json.decode(line, type=messages.Command):
            case Conditions(paused=paused, shed_evidence=shed):
                self._paused, self._evidence.shed = paused, shed
                self._queue.drop_reason = "paused" if paused else "queue_full"
            case Fire() as fire:
                self._acquisition.fires.append(fire)
            case Look() as look:
                self._previews.ask(look)
            case Stop():
                self._acquisition.stopping.set()


def serve(launch: Launch, ledger: Ledger, commands: BinaryIO) -> Ended:
    try:
        config = configuration.station(launch.name, launch.settings, Path(launch.base))
        pipeline = config.pipeline.load()
        ledger.send(Loaded(pipeline.model, pipeline.provider, pipeline.fallback))
        if launch.state_dir is None:
            if launch.open_source:
                with closing(config.driver.open(config.pipeline.opening())) as driver:
                    ledger.send(Opened(driver.description, driver.live))
            return Ended("finished")
        station = Station(launch, config, pipeline, ledger)
    except Exception as error:
        if not isinstance(error, InspectdError):
            log.exception("the station cannot start")
        return Ended("misconfigured", logs.describe(error))
    gc.freeze()  # A full collection of all that was imported would stall a frame for tens of milliseconds.
    return station.run(commands)


def die_with_thread(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        log.error("a thread failed", exc_info=failure.exc_value)
        os._exit(1)


def main() -> None:
    end_with_parent()
    threading.excepthook = die_with_thread
    link = socket.socket(fileno=int(sys.argv[1]))
    link.set_inheritable(False)
    commands = socket.socket(fileno=os.dup(0)).makefile("rb")
    launch = msgspec.json.decode(commands.readline(), type=Launch)
    ledger = Ledger(link, launch.checkpoint)
    ledger.send(serve(launch, ledger, commands))
    os._exit(0)  # vendors' libraries hang and crash in their destructors


if __name__ == "__main__":
    main()
