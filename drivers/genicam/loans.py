"""Lends a producer's buffers to frames, so that pixels are not copied."""

import weakref
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from inspectd.frame import Pixels

LEAST_KEPT = 4


def kept(buffers: int) -> int:
    """How many of its buffers the camera can always fill."""
    return min(max(buffers // 2, LEAST_KEPT), buffers)


class Loans:
    """A buffer goes back to the producer once no array refers to it, so a frame never changes.

    Those that are `kept` are never out. In their place the bytes are copied, so a backlog or a tracker that
    keeps frames cannot starve the camera.
    """

    def __init__(self, buffers: Mapping[int, Any], queue: Callable[[Any, bool], None]) -> None:
        self._buffers, self._queue = buffers, queue
        self._memory = {handle: buffer.raw_buffer for handle, buffer in buffers.items()}
        self._most_out = len(buffers) - kept(len(buffers))
        self._out: dict[int, weakref.ref[Pixels]] = {}
        self._free: deque[int] = deque()  # Any thread adds to it. Only the driver's calls the producer.

    def lend(self, handle: int) -> Pixels:
        """The buffer's bytes. Every view of this array keeps it alive."""
        raw, free = np.frombuffer(self._memory[handle], np.uint8), self._free
        self._out[handle] = weakref.ref(raw, lambda _: free.append(handle))
        return raw if len(self._out) <= self._most_out else raw.copy()

    def collect(self) -> None:
        while self._free:
            del self._out[handle := self._free.popleft()]
            self._queue(self._buffers[handle], False)  # Not cleared, so only whole frames may be read.
