"""A second process for a lane, where a station stays behind on a pipeline of many short steps.

Threads on such a pipeline queue for Python's lock: two gain a tenth, where two processes gain nearly all.
A deputy decides nothing. Whenever it cannot answer, the station inspects the frame itself.
"""

import mmap
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from multiprocessing.connection import Connection, Pipe

import numpy as np
import structlog

from inspectd.daemon.children import end_with_parent
from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import TICK_S
from inspectd.daemon.station.inspector import Inspector
from inspectd.frame import Frame, Lost, Pixels
from inspectd.pipeline import Inspection, Pipeline

BEHIND_S = 0.3
"""How long a station must be behind before a deputy is worth its memory."""
SHORT_S = 0.03
"""A pipeline that takes longer spends its time in large calls, which threads share well."""
SHARED_BYTES = 2**28  # Only the pages that a frame touches take memory.

log = structlog.get_logger()


class Deputy:
    """One lane's thread calls it."""

    def __init__(self, config: StationConfig, pipeline: Pipeline, inspector: Inspector) -> None:
        self._config, self._pipeline, self._inspector = config, pipeline, inspector
        self._behind_s = 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._ready = self._retired = False

    def judge(self, item: Frame | Lost) -> Inspection | Lost:
        if self._retired or isinstance(item, Lost) or item.pixels.nbytes > SHARED_BYTES:
            return self._inspector.judge(item)
        try:
            if self._behind_s > BEHIND_S and self._has_loaded():
                return self._ask(item)
        except Exception as error:
            log.warning("a second process cannot share this station's frames", reason=describe(error))
            self._retired = True
            if self._process:
                self._process.kill()
                self._process.wait()
        started = time.monotonic()
        outcome = self._inspector.judge(item)
        took_s = time.monotonic() - started
        if not self._process:
            behind = started - item.captured > took_s / 2 and took_s < SHORT_S
            self._behind_s = max(self._behind_s + (took_s if behind else -min(took_s, SHORT_S)), 0)
        return outcome

    def _has_loaded(self) -> bool:
        if not self._process:
            self._start()
        if not self._ready and self._link.poll():
            if (model := self._link.recv()) != self._pipeline.model:
                raise ValueError(f"the model's file has changed to {model}")
            self._ready = True
        return self._ready

    def _start(self) -> None:
        self._link, theirs = Pipe()
        # Unlike a file in /dev/shm, this has no quota at which a write would kill the process.
        with theirs, os.fdopen(os.memfd_create("pixels"), "r+b") as memory:
            memory.truncate(SHARED_BYTES)
            self._shared = mmap.mmap(memory.fileno(), 0)
            files = [theirs.fileno(), memory.fileno()]
            command = [sys.executable, "-P", "-m", __name__, *map(str, files)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=files)
        self._link.send(self._config)

    def _ask(self, frame: Frame) -> Inspection | Lost:
        layout = frame.pixels.shape, frame.pixels.dtype.str
        np.ndarray(*layout, self._shared)[...] = frame.pixels
        self._link.send((replace(frame, pixels=None), layout))  # type: ignore[arg-type]
        while not select.select([self._link], [], [], TICK_S)[0]:
            pass  # The watchdog can end this thread between two waits, and the deputy ends with it.
        outcome: Inspection | Lost = self._link.recv()
        if isinstance(outcome, Lost) or not outcome.images:
            return outcome
        # Few frames' pictures are ever wanted, so those few are inspected again here.
        again = cache(lambda: self._pipeline.inspect(frame))

        def draw(name: str) -> Pixels:
            return again().images[name]()

        return replace(outcome, images={name: partial(draw, name) for name in outcome.images})


def main(link: Connection, shared: mmap.mmap) -> None:
    config: StationConfig = link.recv()
    pipeline = config.pipeline.load()
    inspector = Inspector(config, pipeline, 0, None)
    link.send(pipeline.model)
    while True:
        frame, (shape, dtype) = link.recv()
        outcome = inspector.judge(replace(frame, pixels=np.ndarray(shape, dtype, shared)))
        if isinstance(outcome, Inspection):
            outcome = replace(outcome, images=dict.fromkeys(outcome.images, None))  # type: ignore[arg-type]
        link.send(outcome)


if __name__ == "__main__":
    end_with_parent()
    with suppress(EOFError, ConnectionError):  # The station has ended.
        main(Connection(int(sys.argv[1])), mmap.mmap(int(sys.argv[2]), 0))
