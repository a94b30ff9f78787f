"""Workers, wherever they are. A call and its answer travel as bytes, so both kinds run the same code."""

import pickle
import socket
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar
from weakref import WeakSet

from inspectd.daemon.logs import describe
from inspectd.errors import InspectdError

T = TypeVar("T")
AHEAD = 4
"""Calls in flight for each worker. They keep it busy while a slower one holds up the order."""
AHEAD_BYTES = 256 * 2**20


class Died(Exception):
    """The worker died during a call."""


class WorkerError(InspectdError):
    """A worker is not fit for the job, which ends it."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """The name of what the worker raised."""


class Pool(ABC):
    slots: int

    def __init__(self) -> None:
        self._calls: WeakSet[Future[bytes]] = WeakSet()

    @abstractmethod
    def send(self, call: bytes) -> Future[bytes]:
        """Have a worker `answer` it. The future raises `Died`, or what `outcome` turns into it."""

    @abstractmethod
    def close(self) -> None: ...

    def outcome(self, future: Future[bytes]) -> bytes:
        return future.result()

    def submit(self, function: Callable[..., T], *arguments: object) -> Callable[[], T]:
        """Start the call, and return the function that waits for its result."""
        self._calls.add(future := self.send(pickle.dumps((function, arguments))))

        def result() -> T:
            value: T
            value, failure = pickle.loads(self.outcome(future))
            if failure:
                raise WorkerError(*failure)
            return value

        return result

    def alone(self, function: Callable[..., T], *arguments: object) -> T:
        """Call it while nothing else runs, so that a death is its own doing and not for want of memory."""
        for future in list(self._calls):
            self.wait(future)
        return self.submit(function, *arguments)()

    def wait(self, future: Future[bytes]) -> None:
        wait([future])

    def ahead(self, started: Iterable[T], size: Callable[[T], int] = lambda _: 0) -> Iterator[T]:
        """Each item starts a call as it is made. This makes them early, but only so many and so large."""
        window: deque[T] = deque()
        held = 0
        for item in started:
            window.append(item)
            held += size(item)
            while len(window) > AHEAD * self.slots or held > AHEAD_BYTES:
                held -= size(window[0])
                yield window.popleft()
        while window:
            yield window.popleft()


def answer(call: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        message = f"the worker on {socket.gethostname()}: {describe(error)}"
        return pickle.dumps((None, (message, type(error).__name__)))


def start(workers: int | None, scheduler: str | None) -> Pool:
    if scheduler is None:
        from inspectd.daemon.offline.processes import Processes

        return Processes(workers or 1)
    try:
        from inspectd.daemon.offline.cluster import Cluster
    except ImportError:
        raise InspectdError("a scheduler needs an extra: pip install 'inspectd[cluster]'") from None
    return Cluster(scheduler)
