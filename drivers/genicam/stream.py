"""Reads a camera's buffers straight from GenTL: no copy, and no lock held while waiting."""

import ctypes
import time
from typing import Any

from genicam import gentl

from inspectd.drivers.genicam.formats import Layout, PixelFormat
from inspectd.drivers.genicam.frame_ids import FrameIds
from inspectd.drivers.genicam.loans import Loans
from inspectd.drivers.genicam.nodes import VENDOR_ERRORS, Nodes, vendor_errors
from inspectd.errors import SettingsError, SourceError
from inspectd.frame import Frame, Lost, Pixels

_EVENT_GET_DATA = (ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64)
_TIMEOUT = gentl.GC_ERROR_LIST.GC_ERR_TIMEOUT
_IMAGE_PAYLOADS = (
    gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_UNKNOWN,
    gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_IMAGE,
    gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_CHUNK_DATA,
)


class Stream:
    """One run of acquisition. harvesters sets it up; the attributes taken from it are why it is pinned."""

    def __init__(self, acquirer: Any, library: ctypes.CDLL, pixel_format: PixelFormat) -> None:
        self._nodes, self._format = Nodes(acquirer), pixel_format
        self._ids = FrameIds()
        self._layout: Layout | None = None
        with vendor_errors("the camera does not start"):
            acquirer.start()
            stream = acquirer.data_streams[0]
            event = acquirer._new_buffer_event_monitor_dict[stream].handle
            self._buffers = {int(buffer._handle): buffer for buffer in acquirer._announced_buffers}
            self._loans = Loans(self._buffers, stream.module.queue_buffer)
            self._tick_s = 1 / (_ask(acquirer.device, "timestamp_frequency") or float("inf"))
        # The Python binding keeps the GIL while it waits, which would stall inference. ctypes lets it go,
        # except for a look without waiting, where passing it to and fro would cost more than the call.
        self._wait = ctypes.CFUNCTYPE(*_EVENT_GET_DATA)(("EventGetData", library))
        self._look = ctypes.PYFUNCTYPE(*_EVENT_GET_DATA)(("EventGetData", library))
        self._event = int(event)
        self._delivery = (ctypes.c_size_t * 2)()  # EVENT_NEW_BUFFER_DATA: the buffer, and a user's pointer
        self._room = (ctypes.c_size_t * 1)()

    def read(self, timeout_ms: int, tag: str | None = None) -> list[Frame | Lost]:
        """Nothing if no buffer came. Otherwise the frames skipped before it, if any, and then itself."""
        try:
            self._loans.collect()
            self._room[0] = ctypes.sizeof(self._delivery)
            status = (self._wait if timeout_ms else self._look)(
                self._event, self._delivery, self._room, timeout_ms
            )
            if status == _TIMEOUT:
                return []
            if status:
                raise SourceError(f"the camera's stream broke with GenTL error {status}")
            handle = self._delivery[0]
            arrived = self._take(self._buffers[handle], self._loans.lend(handle), tag)
            self._loans.collect()
            return arrived
        except VENDOR_ERRORS as error:
            raise SourceError(f"the camera's stream broke: {error}") from None

    def _take(self, buffer: Any, raw: Pixels, tag: str | None) -> list[Frame | Lost]:
        captured = time.monotonic()
        layout = buffer.is_complete() and (self._layout or self._study(buffer))
        if not layout or (self._tells_fill and buffer.size_filled < self._size):
            self._ids.pass_over()
            return [Lost(reason="incomplete", detail="part of the frame did not arrive", tag=tag)]
        frame = Frame(
            pixels=self._format.decode(raw, layout),
            full_scale=self._format.full_scale,
            captured=captured,
            media_s=getattr(buffer, self._clock) * self._tick_s if self._clock else captured,
            tag=tag,
        )
        if skipped := self._ids.skipped_before(buffer.frame_id):
            return [Lost(reason="skipped", count=skipped, detail="the camera's frame ids jumped"), frame]
        return [frame]

    def _study(self, buffer: Any) -> Layout:
        """Learn from the first buffer what this producer tells. The layout is locked while it streams."""
        if (payload := _ask(buffer, "payload_type") or 0) not in _IMAGE_PAYLOADS:
            raise SettingsError(
                f"the camera sends GenTL payload type {payload}, not single images; "
                "turn off compression, GenDC and extra components"
            )
        self._layout = Layout(
            width=_ask(buffer, "width") or self._nodes.get("Width"),
            height=_ask(buffer, "height") or self._nodes.get("Height"),
            padding=_ask(buffer, "padding_x") or 0,
            offset=_ask(buffer, "image_offset") or 0,
        )
        self._size = self._format.size(self._layout)
        if self._size > buffer.size:
            raise SourceError(f"a buffer of {buffer.size} bytes is too small for a {self._format.name} frame")
        self._tells_fill = bool(_ask(buffer, "size_filled"))
        self._clock: str | None = None
        if _ask(buffer, "timestamp_ns"):
            self._clock, self._tick_s = "timestamp_ns", 1e-9
        elif self._tick_s and _ask(buffer, "timestamp"):
            self._clock = "timestamp"
        return self._layout


def _ask(module: Any, name: str) -> int | None:
    """GenTL lets a producer leave most questions unanswered."""
    try:
        return int(getattr(module, name))
    except VENDOR_ERRORS:
        return None
