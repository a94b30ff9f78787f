"""The camera output that fires the lamps. No write here but those of `pulse` can make it active."""

import time
from collections.abc import Mapping

from inspectd.drivers.genicam.nodes import Nodes, Value
from inspectd.errors import SettingsError


class FlashLine:
    """Making one sets the line to idle. `names` gives the camera's own names for standard nodes."""

    def __init__(
        self,
        nodes: Nodes,
        names: Mapping[str, str],
        *,
        line: str,
        active_low: bool,
        user_output: str,
        pulse_s: float,
    ) -> None:
        self._nodes, self._names, self._pulse_s = nodes, names, pulse_s
        mode, source, inverter = map(self._name, ("LineMode", "LineSource", "LineInverter"))
        nodes.set(self._name("LineSelector"), line)
        driven = nodes.get(mode, "Output") == "Output"
        if not driven:
            # Turning the inverter of a driven line would fire it, so there the camera's choice stands.
            nodes.prefer(inverter, active_low)
        self._idle = active_low != nodes.get(inverter, False)

        # A timer rests low, so it serves only where low means idle.
        self.timer = None if self._idle else self._prepare_timer()
        if not self.timer:
            self._set_if_present("UserOutputSelector", user_output)
            self.rest()
        # The signal is at idle before it is routed to the line, and routed before the line is driven.
        if source in nodes and not driven and not nodes.writable(source):
            raise SettingsError(
                f"line: this camera cannot choose the source of {line} before driving it, which could fire "
                "the lamps; with them disconnected, save the line as an output in its start-up user set"
            )
        self._set_if_present("LineSource", f"{self.timer}Active" if self.timer else user_output)
        if not driven:
            nodes.set(mode, "Output")

    def pulse(self) -> None:
        if self.timer:
            self._nodes.set("SoftwareSignalPulse", True)
            return
        try:
            self._nodes.set(self._name("UserOutputValue"), not self._idle)
            time.sleep(self._pulse_s)
        finally:
            self.rest()

    def rest(self) -> None:
        if not self.timer:
            self._nodes.set(self._name("UserOutputValue"), self._idle)

    def _prepare_timer(self) -> str | None:
        """A timer of the camera ends the pulse even if this host dies during it."""
        nodes = self._nodes
        routable = nodes.entries(self._name("LineSource"))
        timer = next((name for name in nodes.entries("TimerSelector") if f"{name}Active" in routable), None)
        if not timer or "SoftwareSignalPulse" not in nodes:
            return None
        nodes.set("TimerSelector", timer)
        starts = nodes.entries("TimerTriggerSource")
        if not (signal := next((name for name in starts if name.startswith("SoftwareSignal")), None)):
            return None
        self._set_if_present("SoftwareSignalSelector", signal)
        nodes.set("TimerTriggerSource", signal)
        nodes.set("TimerDuration", self._pulse_s * 1e6)
        return timer

    def _name(self, standard: str) -> str:
        return self._names.get(standard, standard)

    def _set_if_present(self, standard: str, value: Value) -> None:
        if self._name(standard) in self._nodes:
            self._nodes.set(self._name(standard), value)
