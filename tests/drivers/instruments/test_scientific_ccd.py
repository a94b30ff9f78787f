import numpy as np
import pytest

from inspectd.daemon.cli.cameras import Step, calibrate
from inspectd.errors import SettingsError
from tests.genicam import replay

KEYS = {"trigger": "Line0", "calibration": "ccd.npz", "nodes": {"ExposureTime": 500}}
FIXED = np.random.default_rng(0)
DARK = 200 + FIXED.normal(0, 8, (48, 64))
DARK[[0, 10, 10, 30], [0, 20, 21, 63]] = [3000, 4095, 2500, 900]
RESPONSE = np.linspace(0.8, 1.1, 64) * FIXED.normal(1, 0.03, (48, 64))
RESPONSE[40, 5] = 0


def exposures(light, count=16):
    noise = np.random.default_rng(1).normal(0, 2, (count, 48, 64))
    return np.rint(DARK + RESPONSE * light + noise).clip(0, 4095).astype(int)


def record(rig, step, light):
    config = rig.folder / "inspectd.toml"
    config.write_text(f"""
        [stations.ccd]
        pipeline = {{ type = "levels" }}
        [stations.ccd.driver]
        type = "scientific-ccd"
        producer = "{replay.producer()}"
        trigger = "Line0"
        calibration = "ccd.npz"
        nodes = {{ ExposureTime = 500 }}
    """)
    rig.play(exposures(light), "Mono12")
    calibrate(config, "ccd", step, frames=16)


def shot(rig, light):
    rig.play(exposures(light, 1), "Mono12")
    rig.open("scientific-ccd", **KEYS)
    assert rig.wait(0) == []
    rig.pulses.write_text("x")
    return rig.take()[0]


def test_without_a_calibration_all_bits_are_kept(rig):
    sent = np.random.default_rng(0).integers(0, 1 << 16, (1, 8, 8))
    rig.play(sent, "Mono16")
    rig.open("scientific-ccd").trigger("shot-1")
    assert np.array_equal(rig.take()[0].pixels, sent[0])


def test_calibration_evens_the_field_and_keeps_damage_and_saturation(rig, capsys):
    record(rig, Step.dark, 0)
    record(rig, Step.flat, 2000)
    record(rig, Step.dark, 0)
    assert "4 hot and 1 dead pixels, flat-field gains" in capsys.readouterr().out.splitlines()[-1]
    light = np.full((48, 64), 1000.0)
    light[20, 30], light[5, 60] = 500, 9000
    frame = shot(rig, light)
    sound = frame.pixels[light == 1000]
    assert (frame.pixels.dtype, frame.full_scale) == (np.uint16, 4095)
    assert np.abs(sound - np.median(sound)).max() < 15 < exposures(1000).std()
    assert frame.pixels[20, 30] == pytest.approx(np.median(sound) / 2, abs=10)
    assert frame.pixels[5, 60] == 4095


@pytest.mark.parametrize(
    ("step", "light", "message"),
    [
        (Step.dark, 2000, "cover the sensor"),
        (Step.flat, 0, "light the sensor"),
        (Step.flat, 4000, "saturated"),
    ],
)
def test_frames_in_the_wrong_light_leave_the_calibration_as_it_was(rig, step, light, message):
    record(rig, Step.dark, 0)
    before = (rig.folder / "ccd.npz").read_bytes()
    with pytest.raises(SettingsError, match=message):
        record(rig, step, light)
    assert (rig.folder / "ccd.npz").read_bytes() == before


def test_a_calibration_of_other_conditions_is_refused(rig):
    record(rig, Step.dark, 0)
    with pytest.raises(SettingsError, match=r"ExposureTime was 500\.0 and is 900\.0"):
        rig.open("scientific-ccd", **KEYS | {"nodes": {"ExposureTime": 900}})
    assert rig.open("scientific-ccd", **KEYS).description.endswith("calibrated")


def test_a_missing_damaged_or_newer_file_is_named(rig):
    with pytest.raises(SettingsError, match="inspectd calibrate CONFIG STATION dark"):
        rig.open("scientific-ccd", **KEYS)
    (rig.folder / "ccd.npz").write_text("hello")
    with pytest.raises(SettingsError, match="cannot be read"):
        rig.open("scientific-ccd", **KEYS)
    np.savez(rig.folder / "ccd.npz", version=2)
    with pytest.raises(SettingsError, match="has version 2"):
        rig.open("scientific-ccd", **KEYS)
