"""Workers behind a Dask scheduler. It passes bytes on, and so needs no inspectd of its own."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from importlib.metadata import version
from typing import Any

import dask.config
import structlog
from distributed import Client, KilledWorker

from inspectd.daemon.offline.pool import Died, Pool, WorkerError

CONNECT_S = 10
NO_WORKERS_S = 120
"""Long enough for workers to restart, or for a cluster that grows on demand to bring one up."""
POLL_S = 2

log = structlog.get_logger()
connect: Callable[..., Any] = Client  # Its methods have no types.


class Cluster(Pool):
    def __init__(self, address: str) -> None:
        super().__init__()
        self._address, self._run = address, _runner(version("inspectd"))
        if not address.rpartition(":")[2].isdecimal():
            raise WorkerError(
                f"scheduler: expected an address such as `tcp://10.0.0.5:8786`, got `{address}`"
            )
        try:
            self._client = connect(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise WorkerError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._polled = 0.0
        self._deserted: float | None = None
        self._poll()

    def send(self, call: bytes) -> Future[bytes]:
        self._poll()
        # A parcel's pixels are meant to travel with the call, which Dask would warn of.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * len(call) + 10**7}):
            future: Future[bytes] = self._executor.submit(self._run, call)
        return future

    def wait(self, future: Future[bytes]) -> None:
        while not wait([future], POLL_S).done:
            self._poll()

    def outcome(self, future: Future[bytes]) -> bytes:
        self.wait(future)
        try:
            return future.result()
        except KilledWorker as error:
            raise Died(f"last at {error.last_worker.address}") from None
        except (CancelledError, OSError):
            raise self._gone() from None
        except Exception as error:
            raise WorkerError(str(error)) from None

    def close(self) -> None:
        self._client.close()

    def _poll(self) -> None:
        """Follow the cluster's size. Dask itself would wait for ever on one that has no workers."""
        if self._client.status != "running":
            raise self._gone()
        if (now := time.monotonic()) < self._polled + POLL_S / 2:
            return
        try:
            threads = sum(self._client.nthreads().values())
        except OSError:
            raise self._gone() from None
        self.slots, self._polled = max(threads, 1), now
        if threads:
            self._deserted = None
        elif self._deserted is None:
            self._deserted = now
            log.warning("waiting for a worker", scheduler=self._address)
        elif now - self._deserted > NO_WORKERS_S:
            raise WorkerError(f"the scheduler at {self._address} has had no worker for {NO_WORKERS_S} s")

    def _gone(self) -> WorkerError:
        return WorkerError(f"the scheduler at {self._address} has gone away, or has cancelled the work")


def _runner(wanted: str) -> Callable[[bytes], bytes]:
    """A closure travels by value, so it runs also on a worker that could not even unpack the call."""

    def inspectd(call: bytes) -> bytes:
        import socket
        from importlib.metadata import distributions

        found = next((package.version for package in distributions(name="inspectd")), None)
        if found != wanted:
            has = f"inspectd {found}" if found else "no inspectd"
            raise RuntimeError(f"the worker on {socket.gethostname()} has {has}, and this host has {wanted}")
        from inspectd.daemon.offline.pool import answer

        return answer(call)

    return inspectd
