"""The one camera class, on which every instrument is built."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inspectd.driver import Driver, DriverSettings, Opening
from inspectd.drivers.genicam import discovery, loans
from inspectd.drivers.genicam.formats import Gains, PixelFormat
from inspectd.drivers.genicam.nodes import VENDOR_ERRORS, Nodes, Value, vendor_errors
from inspectd.drivers.genicam.stream import Stream
from inspectd.drivers.genicam.triggers import Triggers
from inspectd.errors import SourceError, TriggerRefused
from inspectd.frame import Frame, Lost

WAIT_MS = 50
SOFTWARE_WAIT_MS = 20
"""A trigger is taken only between waits, so it is delayed by up to this. Shorter waits cost idle CPU."""
GATHER_S = 0.002
"""Above four frames in this time, they are handed over in bursts: waking a thread costs more than a frame."""
MOST_IN_BURST = 32
PING_S = 0.25
BUFFERED_S = 0.5
BUFFERED_BYTES = 256 << 20


class CameraSettings(DriverSettings, frozen=True, kw_only=True):
    """The keys that every driver of a GenICam camera has."""

    producer: Path | None = None
    """The vendor's GenTL producer, a `.cti` file. By default, all those in `GENICAM_GENTL64_PATH`."""
    serial: str | int | None = None
    """The camera's serial number. It is required where there are several cameras."""
    nodes: dict[str, Value] | list[dict[str, Value]] = {}
    """Nodes to write, in order, at each connection. A list of tables can write one node several times."""
    silence_s: Annotated[float, Meta(gt=0)] = 10.0
    """A free-running camera that is this late with a frame is taken to be down, and is opened anew."""
    buffers: Annotated[int, Meta(ge=2, le=1024)] | None = None
    """How many frames the producer can hold. By default half a second of them, within 256 MB."""
    temperature_node: str = "DeviceTemperature"
    """The node that gives the sensor's temperature in °C, which becomes a metric if the camera has it."""

    def node_writes(self) -> list[tuple[str, Value]]:
        tables = self.nodes if isinstance(self.nodes, list) else [self.nodes]
        return [write for table in tables for write in table.items()]


class GenicamSettings(CameraSettings, frozen=True, kw_only=True):
    """Any GenICam camera."""

    trigger: str | None = None
    """`Software`, an input such as `Line0`, or `Off` to run freely. By default, as the camera is set."""
    trigger_timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 2.0
    """How long after its exposure a software trigger's frame may come, before it becomes a gap."""

    def open(self, opening: Opening) -> Driver:
        return self.camera()

    def camera(self, gains: Gains | None = None) -> "Camera":
        return Camera(self, trigger=self.trigger, trigger_timeout_s=self.trigger_timeout_s, gains=gains)


class Camera(Driver):
    """`first` is called before any other node is written. `gains` balance red, green and blue."""

    def __init__(
        self,
        settings: CameraSettings,
        *,
        trigger: str | None = None,
        trigger_timeout_s: float = 2.0,
        gains: Gains | None = None,
        first: Callable[[Nodes], None] | None = None,
    ) -> None:
        with ExitStack() as stack, vendor_errors():
            found = stack.enter_context(discovery.devices(settings.producer))
            device = discovery.choose(found, None if settings.serial is None else str(settings.serial))
            self._acquirer = stack.enter_context(discovery.opened(device))
            self._library = device.library
            self._temperature_node = settings.temperature_node
            self.serial = device["serial_number"]
            self.nodes = nodes = Nodes(self._acquirer)
            if first:
                first(nodes)
            nodes.prefer("AcquisitionMode", "Continuous")
            nodes.prefer("DeviceTemperatureSelector", "Sensor")
            if trigger:
                _set_trigger(nodes, trigger)
            for name, value in settings.node_writes():
                nodes.set(name, value)

            self.format = PixelFormat(discovery.pixel_format_name(nodes), gains)
            self.shape: tuple[int, int] = (nodes.get("Height"), nodes.get("Width"))
            self.trigger_source = _trigger_source(nodes)
            rate = nodes.get("AcquisitionFrameRate") or 100.0
            self.period_s: float = 1 / rate
            exposure_s = nodes.get("ExposureTime", 0.0) / 1e6
            self._silence_s = settings.silence_s + exposure_s + self.period_s
            self._triggers = Triggers(
                lambda: nodes.set("TriggerSoftware", True), trigger_timeout_s + exposure_s
            )
            affordable = max(BUFFERED_BYTES // nodes.get("PayloadSize", 1 << 20), 4)
            buffers = settings.buffers or min(max(round(rate * BUFFERED_S), 32), affordable, 512)
            self._acquirer.num_buffers = max(buffers, self._acquirer.min_num_buffers)
            pace = f"triggered by {self.trigger_source}" if self.trigger_source else "free-running"
            self.description = f"{device}: {self.shape[1]}×{self.shape[0]} {self.format.name}, {pace}"
            self._resources = stack.pop_all()

    def frames(self) -> Iterator[Frame | Lost | None]:
        stream, triggers = self._start(), self._triggers
        wait_ms = SOFTWARE_WAIT_MS if self.trigger_source == "Software" else WAIT_MS
        # What gathers must leave half of the camera's buffers for a stall of the host.
        fits = loans.kept(self._acquirer.num_buffers) * self.period_s > 2 * GATHER_S
        gather = not self.trigger_source and self.period_s < GATHER_S / 4 and fits
        heard = pinged = time.monotonic()
        while True:
            if triggers.waiting and triggers.fired is None:
                # Whatever has arrived by now is older than the trigger, and must not get its tag.
                if not (arrived := stream.read(0)):
                    triggers.fire_next()
                    continue
            else:
                arrived = stream.read(wait_ms, triggers.fired)
            if arrived:
                triggers.fired = None
                yield from _burst(stream, arrived) if gather else arrived
                heard = time.monotonic()
                continue
            if (now := time.monotonic()) > pinged + PING_S:
                # An unplugged camera only falls silent. Reading a register tells it from one that waits.
                self.nodes.get("Width")
                pinged = now
            if not self.trigger_source and now > heard + self._silence_s:
                raise SourceError(f"the camera answers, but has sent no frame for {now - heard:.0f} s")
            if overdue := triggers.overdue():
                # Restarting discards the frame if it is still to come, so that no later trigger gets it.
                stream = self._start()
                yield from overdue
            yield None

    def trigger(self, tag: str) -> None:
        if self.trigger_source != "Software":
            pace = f"is triggered by {self.trigger_source}" if self.trigger_source else "runs freely"
            raise TriggerRefused(f'this camera {pace}; it takes triggers with trigger = "Software"')
        self._triggers.accept(tag)

    def readings(self) -> dict[str, float]:
        with suppress(SourceError):  # `frames` reports a camera that has gone.
            if (celsius := self.nodes.get(self._temperature_node)) is not None:
                return {"sensor_temperature_celsius": float(celsius)}
        return {}

    def close(self) -> None:
        with suppress(*VENDOR_ERRORS):
            self._resources.close()

    def _start(self) -> Stream:
        with vendor_errors():
            self._acquirer.stop()
        return Stream(self._acquirer, self._library, self.format)


def _burst(stream: Stream, arrived: list[Frame | Lost]) -> Iterator[Frame | Lost]:
    """These and all that wait behind them. Once there are no more, let some gather."""
    while (more := stream.read(0)) and len(arrived) < MOST_IN_BURST:
        arrived += more
    yield from arrived + more
    if not more:
        time.sleep(GATHER_S)


def _set_trigger(nodes: Nodes, source: str) -> None:
    nodes.prefer("TriggerSelector", "FrameStart")
    if source.lower() == "off":
        nodes.prefer("TriggerMode", "Off")
        return
    spelled = {entry.lower(): entry for entry in nodes.entries("TriggerSource")}
    nodes.set("TriggerSource", spelled.get(source.lower(), source))
    nodes.set("TriggerMode", "On")


def _trigger_source(nodes: Nodes) -> str | None:
    """What the camera waits for, however it came to be set so. That trigger is left selected."""
    for selector in (None, *nodes.entries("TriggerSelector")):
        if selector:
            nodes.prefer("TriggerSelector", selector)
        if nodes.get("TriggerMode") == "On":
            return str(nodes.get("TriggerSource", "its input"))
    return None
