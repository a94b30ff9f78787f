import itertools

import numpy as np
import pytest

from inspectd.drivers.instruments.flash_line import FlashLine


def line_levels(writes):
    """The level of Line1 after each write, as the standard defines it. None while it is an input."""
    state = {"LineMode": "Input", "LineSource": "Off", "LineInverter": "0", "UserOutputValue": "0"}
    for node, value in writes:
        state[node] = value
        signal = state["LineSource"] == "UserOutput0" and state["UserOutputValue"] == "1"
        yield (signal != (state["LineInverter"] == "1")) if state["LineMode"] == "Output" else None


@pytest.mark.parametrize(
    "camera", [{}, {"timer": 1}, {"lacks": "LineInverter"}, {"timer": 1, "lacks": "LineInverter"}]
)
def test_from_any_state_the_line_goes_to_idle_without_becoming_active(rig, camera):
    rig.play(np.zeros((1, 4, 4)), **camera)
    nodes = rig.open().nodes
    nodes.set("LineSelector", "Line1")
    both = (False, True)
    for active_low, mode, source, inverted, value in itertools.product(
        both, ("Input", "Output"), ("Off", "UserOutput0"), both, both
    ):
        nodes.prefer("LineInverter", inverted)
        for name, held in {"LineMode": mode, "LineSource": source, "UserOutputValue": value}.items():
            nodes.set(name, held)
        before = len(rig.writes())
        line = FlashLine(
            nodes, {}, line="Line1", active_low=active_low, user_output="UserOutput0", pulse_s=1e-4
        )
        active = [level == (not active_low) for level in line_levels(rig.writes())][before - 1 :]
        assert (False, True) not in itertools.pairwise(active)
        assert list(line_levels(rig.writes()))[-1] == active_low
        assert ("SoftwareSignalPulse", "1") not in rig.writes()[before:]

        before = len(rig.writes())
        line.pulse()
        if line.timer:
            assert rig.writes()[before:] == [("SoftwareSignalPulse", "1")]
        else:
            assert list(line_levels(rig.writes()))[before:] == [not active_low, active_low]


def test_the_line_returns_to_idle_when_the_pulse_is_interrupted(rig, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    rig.play(np.zeros((1, 4, 4)))
    line = FlashLine(
        rig.open().nodes, {}, line="Line1", active_low=False, user_output="UserOutput0", pulse_s=1
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("time.sleep", interrupt)
        line.pulse()
    assert list(line_levels(rig.writes()))[-2:] == [True, False]
