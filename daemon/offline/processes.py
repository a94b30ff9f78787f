"""Workers on this host. Each has a thread that waits on it, so a death costs only its own call."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from inspectd.daemon.children import ONE_THREAD, end_with_parent
from inspectd.daemon.offline.pool import Died, Pool, answer


class Processes(Pool):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.slots = count
        self._threads = ThreadPoolExecutor(count, "worker")
        self._workers: dict[int, tuple[subprocess.Popen[bytes], Connection]] = {}
        self._starting, self._closed = threading.Lock(), False

    def send(self, call: bytes) -> Future[bytes]:
        return self._threads.submit(self._call, call)

    def close(self) -> None:
        with self._starting:
            self._closed = True
            for process, _ in self._workers.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process, link in self._workers.values():
            process.wait()
            link.close()

    def _call(self, call: bytes) -> bytes:
        with self._starting:
            if self._closed:
                raise Died("was stopped")
            if (me := threading.get_ident()) not in self._workers:
                self._workers[me] = _spawn()
            process, link = self._workers[me]
        try:
            link.send_bytes(call)
            return link.recv_bytes()
        except (EOFError, OSError):
            code = process.wait()
            link.close()
            with self._starting:
                del self._workers[me]
            raise Died(signal.strsignal(-code) if code < 0 else f"exit code {code}") from None


def _spawn() -> tuple[subprocess.Popen[bytes], Connection]:
    """Not through multiprocessing, which would run the caller's script again in each worker."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
            stdin=subprocess.DEVNULL,
            stdout=2,  # What a library prints must not get among the events.
            pass_fds=[theirs.fileno()],
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C is for the parent, which then ends its workers.
        )
    return process, ours


def serve(descriptor: int) -> None:
    end_with_parent()
    with Connection(descriptor) as link, suppress(EOFError, ConnectionError):
        while True:
            link.send_bytes(answer(link.recv_bytes()))
