import signal
import threading
import time
from unittest.mock import Mock

import numpy as np
import pytest

from inspectd.driver import Opening
from inspectd.drivers.genicam import GenicamSettings, camera
from inspectd.errors import SettingsError, SourceError, TriggerRefused
from inspectd.frame import Frame
from tests.genicam import replay

NUMBERED = np.arange(200).reshape(-1, 1, 1) * np.ones((4, 8), int)


def story(items):
    """Each exposure's number, or why it was lost."""
    told = [[int(i.pixels[0, 0])] if isinstance(i, Frame) else [i.reason] * i.count for i in items]
    return [entry for entries in told for entry in entries]


def test_a_frame_does_not_change_when_its_buffer_is_used_again(rig):
    rig.play(NUMBERED)
    rig.open(buffers=3)
    assert story(rig.take(30)) == list(range(30))


@pytest.mark.parametrize("format", ["Mono8", "Mono16"])
def test_any_view_of_a_frame_keeps_its_pixels_also_after_the_camera_is_closed(rig, format):
    rig.play(NUMBERED, format)
    rig.open(buffers=8)
    views = [rig.take()[0].pixels[1:, ::2].T for _ in range(40)]
    rig.open(buffers=8)
    rig.take(20)
    assert [set(view.flat) for view in views] == [{n} for n in range(40)]


def test_frames_that_are_let_go_are_not_copied(rig):
    rig.play(NUMBERED)
    rig.open(buffers=8)
    assert not any(rig.take()[0].pixels.base.flags.owndata for _ in range(40))


def test_a_camera_with_few_buffers_lends_none(rig):
    rig.play(NUMBERED)
    rig.open(buffers=4)
    assert all(frame.pixels.base.flags.owndata for frame in rig.take(3))


@pytest.mark.parametrize(("buffers", "bursts"), [(None, True), (8, False)])
def test_a_fast_camera_comes_in_bursts_in_order_if_it_has_the_buffers(rig, monkeypatch, buffers, bursts):
    rig.play(NUMBERED, fps=50_000, skip_every=50)
    rig.open(buffers=buffers)
    monkeypatch.setattr(camera, "_burst", burst := Mock(wraps=camera._burst))
    assert story(rig.take(199)) == ["skipped" if n % 50 == 49 else n for n in range(199)]
    assert burst.called == bursts


def test_frames_carry_the_cameras_own_times(rig):
    rig.play(NUMBERED, fps=500)
    rig.open()
    assert np.diff([frame.media_s for frame in rig.take(5)]) == pytest.approx(0.002)


def test_skipped_and_incomplete_frames_are_each_counted_once(rig):
    rig.play(NUMBERED, skip_every=5, incomplete_every=3)
    rig.open()
    told = story(rig.take(13))
    assert [entry for entry in told if isinstance(entry, int)] == [0, 1, 3, 6, 7, 10, 12]
    assert all(entry == place for place, entry in enumerate(told) if isinstance(entry, int))
    assert (told.count("incomplete"), told.count("skipped")) == (4, 2)


def test_a_stream_of_only_incomplete_frames_does_not_hang(rig):
    rig.play(NUMBERED, incomplete_every=1)
    rig.open()
    assert story(rig.take(50)) == ["incomplete"] * 50


@pytest.mark.parametrize("first_id", [65531, 65532, 65533])
def test_a_loss_at_the_16_bit_wrap_is_exact(rig, first_id):
    rig.play(NUMBERED, first_id=first_id, short_ids=1, skip_every=4)
    rig.open()
    assert story(rig.take(7)) == [0, 1, 2, "skipped", 4, 5, 6]


def test_frames_lost_for_want_of_a_buffer_are_counted(rig):
    rig.play(NUMBERED, lossless=0)
    camera = rig.open(buffers=2)
    items = rig.take()
    while camera._acquirer.data_streams[0].num_underrun < 5:
        time.sleep(0.001)
    told = story(items + rig.take(6))
    assert told.count("skipped") >= 5
    assert all(entry in (place % 200, "skipped") for place, entry in enumerate(told))


def test_the_default_buffers_outlast_a_stall_of_the_reader(rig):
    rig.play(NUMBERED, lossless=0, count=200)
    rig.open()
    items = rig.take()
    time.sleep(0.2)
    assert story(items + rig.take(199)) == list(range(200))


def test_other_threads_run_while_it_waits(rig, monkeypatch):
    monkeypatch.setattr("inspectd.drivers.genicam.camera.WAIT_MS", 20_000)
    rig.play(NUMBERED)
    rig.open(trigger="Line0")
    # Only a Python thread can give the pulse that ends the wait.
    pulse = threading.Timer(0.2, rig.pulses.write_text, ["x"])
    pulse.start()
    assert isinstance(next(rig.items), Frame)
    pulse.join()


@pytest.mark.parametrize("trigger", ["Off", "Software", "Line0"])
def test_an_unplug_is_noticed_and_the_camera_can_be_opened_again(rig, trigger):
    rig.play(NUMBERED)
    camera = rig.open(trigger=trigger)
    rig.wait(0)
    rig.unplugged.touch()
    with pytest.raises(SourceError, match="does not answer"):
        rig.wait(5)
    assert camera.readings() == {}
    with pytest.raises(SourceError, match="no GenICam camera"):
        rig.open()
    rig.unplugged.unlink()
    rig.open()
    assert story(rig.take()) == [0]


def test_silence_is_a_fault_only_in_a_free_running_camera(rig):
    rig.play(NUMBERED, count=1)
    rig.open(trigger="Line0", silence_s=0.05)
    assert rig.wait(0.2) == []
    rig.open(silence_s=0.05)
    with pytest.raises(SourceError, match="has sent no frame"):
        rig.wait(5)


def test_a_closed_camera_raises_in_place_of_crashing(rig):
    rig.play(NUMBERED)
    camera = rig.open()
    camera.close()
    with pytest.raises(SourceError, match="closed"):
        camera.nodes.get("Width")


def test_opening_leaves_the_interrupt_handler_alone_and_acquires_nothing(rig):
    before = signal.getsignal(signal.SIGINT)
    rig.play(NUMBERED)
    assert rig.open().readings() == {"sensor_temperature_celsius": 40}
    assert signal.getsignal(signal.SIGINT) is before
    assert ("AcquisitionStart", "1") not in rig.writes()


def test_nodes_are_written_in_order(rig):
    rig.play(NUMBERED)
    rig.open(nodes=[{"Gain": 3, "Width": 8.0, "PayloadSize": 32}, {"Gain": 4.5}])
    assert [w for w in rig.writes() if w[0] in ("Gain", "Width")] == [
        ("Gain", "3"),
        ("Width", "8"),
        ("Gain", "4.5"),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"nodes": {"ExposureTim": 5}}, "no node ExposureTim; the closest are: ExposureTime"),
        ({"nodes": {"Gain": 99}}, "Gain cannot be `99`; expected a number from 0 to 48"),
        ({"nodes": {"Gain": "high"}}, "Gain cannot be `high`; expected a number from 0 to 48"),
        ({"nodes": {"Gain": float("nan")}}, "Gain cannot be `nan`"),
        ({"nodes": {"Width": 7}}, "Width cannot be `7`; expected a whole number from 8 to 8"),
        ({"nodes": {"TriggerMode": "on"}}, "TriggerMode cannot be `on`.*one of: Off, On"),
        ({"nodes": {"DeviceTemperature": 1}}, "DeviceTemperature is read-only"),
        ({"trigger": "Line7"}, "TriggerSource cannot be `Line7`.*one of: Line0, Software"),
        ({"producer": "absent.cti"}, "there is no file .*absent.cti"),
        ({"producer": "frames.raw"}, "cannot load the GenTL producer"),
    ],
)
def test_a_wrong_setting_is_named_and_leaves_the_camera_free(rig, keys, message):
    rig.play(NUMBERED)
    with pytest.raises(SettingsError, match=message):
        rig.open(**keys)
    rig.open()
    assert story(rig.take()) == [0]


def test_a_camera_is_found_by_the_search_path_and_its_serial(rig, monkeypatch):
    rig.play(NUMBERED)
    monkeypatch.setenv("GENICAM_GENTL64_PATH", f"{rig.folder}::{replay.producer().parent}")
    with pytest.raises(SourceError, match=r"no camera has the serial 7; found: .*REPLAY0001"):
        GenicamSettings(serial=7).open(Opening())
    assert "REPLAY0001" in rig.open(producer=None, serial="REPLAY0001").description


def test_a_burst_of_triggers_tags_the_frames_in_order(rig):
    rig.play(NUMBERED)
    camera = rig.open(nodes={"TriggerMode": "On", "TriggerSource": "Software"})
    for number in range(64):
        camera.trigger(str(number))
    with pytest.raises(TriggerRefused, match="already waiting"):
        camera.trigger("one too many")
    assert [(frame.tag, frame.pixels[0, 0]) for frame in rig.take(64)] == [(str(n), n) for n in range(64)]


def test_a_frame_older_than_the_trigger_does_not_get_its_tag(rig):
    rig.play(NUMBERED)
    camera = rig.open(trigger="software")
    rig.wait(0)
    camera.nodes.set("TriggerSoftware", True)
    while not camera._acquirer.data_streams[0].num_awaiting_delivery:
        time.sleep(0.001)
    camera.trigger("board")
    assert [(frame.tag, frame.pixels[0, 0]) for frame in rig.take(2)] == [(None, 0), ("board", 1)]


@pytest.mark.parametrize(
    ("fault", "reason", "third"),
    [
        ({"skip_every": 2}, "no_frame", 2),
        ({"incomplete_every": 2}, "incomplete", 2),
        ({"late_every": 2, "late_ms": 60_000}, "no_frame", 1),
    ],
)
def test_a_trigger_without_its_frame_is_one_loss_and_the_next_gets_its_own(rig, fault, reason, third):
    rig.play(NUMBERED, **fault)
    camera = rig.open(trigger="Software", trigger_timeout_s=0.3)
    items = []
    for tag in "abc":
        camera.trigger(tag)
        items += rig.take()
    assert story(items + rig.wait(0.05)) == [0, reason, third]
    assert [item.tag for item in items] == ["a", "b", "c"]


def test_triggers_behind_one_that_timed_out_are_not_fired_late(rig):
    rig.play(NUMBERED, skip_every=1)
    camera = rig.open(trigger="Software", trigger_timeout_s=0.05)
    camera.trigger("a")
    camera.trigger("b")
    assert [(lost.reason, lost.tag) for lost in rig.take(2)] == [("no_frame", "a"), ("no_frame", "b")]
    assert rig.writes().count(("TriggerSoftware", "1")) == 1


@pytest.mark.parametrize(("trigger", "message"), [("Off", "runs freely"), ("Line0", "triggered by Line0")])
def test_a_trigger_is_refused_where_it_could_not_be_matched_to_a_frame(rig, trigger, message):
    rig.play(NUMBERED)
    with pytest.raises(TriggerRefused, match=message):
        rig.open(trigger=trigger).trigger("board")
