import av
import numpy as np
import pytest

from inspectd.driver import Opening
from inspectd.errors import SettingsError, TriggerRefused
from inspectd.frame import Lost
from tests.drivers.files.test_infrec import export
from tests.drivers.instruments.plates import cold, cooling, sequence

WIRING = {"line": "Line1", "polarity": "active-high"}
PLATE = sequence(cold(1), cooling())
FIRE = ("UserOutputValue", "1")


def shoot(rig, tag="plate-7", **keys):
    rig.open("flash-ir", **WIRING | keys).trigger(tag)
    (shot,) = rig.take()
    assert shot.tag == tag
    return shot


@pytest.mark.parametrize("polarity", ["active-high", "active-low"])
@pytest.mark.parametrize(
    "camera", [{}, {"timer": 1}, {"lacks": "LineSource,TriggerMode,NUCMode,LineInverter"}]
)
def test_a_trigger_gives_one_shot_of_cold_and_cooling_frames(rig, camera, polarity):
    rig.play(PLATE, "Mono16", flash=1, **camera)
    rig.open("flash-ir", line="Line1", polarity=polarity, buffers=4)
    for _ in range(100):
        assert next(rig.items) is None
    rig.driver.trigger("plate-7")
    (shot,) = rig.take()
    assert (shot.tag, shot.fault, shot.count) == ("plate-7", None, 59)
    assert np.array_equal(shot.pixels, PLATE[[0] * 5 + list(range(1, 55))])
    assert shot.times == pytest.approx(np.arange(-5, 54) / 1000, abs=1e-6)


def test_a_camera_with_a_timer_times_the_pulse(rig):
    rig.play(PLATE, "Mono16", flash=1, timer=1)
    shoot(rig, pulse_ms=5)
    assert {("TimerDuration", "5000"), ("LineSource", "Timer0Active")} <= set(rig.writes())
    assert FIRE not in rig.writes()


def test_counts_become_kelvin(rig):
    rig.play(PLATE, "Mono16", flash=1)
    shot = shoot(rig, kelvin_per_count=0.01, cooling_frames=20)
    assert shot.pixels.shape == (25, 24, 32) and shot.full_scale == pytest.approx(655.35)
    assert shot.pixels[0].mean() == pytest.approx(293.15, abs=0.02)


def test_the_shutter_is_held_from_before_the_flash_to_the_end_of_the_shot(rig):
    rig.play(PLATE, "Mono16", flash=1)
    shoot(rig)
    assert [write for write in rig.writes() if write[0] in ("NUCMode", "UserOutputValue")][-4:] == [
        ("NUCMode", "Manual"),
        FIRE,
        ("UserOutputValue", "0"),
        ("NUCMode", "Automatic"),
    ]


def test_a_camera_whose_shutter_cannot_be_held_says_so(rig):
    rig.play(PLATE, "Mono16", flash=1, lacks="NUCMode")
    assert "shutter calibration NOT held off" in rig.open("flash-ir", **WIRING).description


def test_a_flash_that_is_not_seen_makes_a_faulty_shot(rig):
    rig.play(sequence(cold(30)), "Mono16", fps=200)
    assert shoot(rig).fault == "no_flash"


def test_a_shot_that_lost_early_frames_is_faulty(rig):
    rig.play(PLATE, "Mono16", flash=1, skip_every=9)
    shot = shoot(rig)
    assert shot.fault == "lost_frames" and shot.count > len(shot.pixels)


def test_lamps_do_not_fire_for_a_camera_that_gives_no_frames(rig):
    rig.play(PLATE, "Mono16", flash=1, incomplete_every=1, fps=200)
    assert shoot(rig).reason == "not_fired"
    assert FIRE not in rig.writes()


def test_lamps_do_not_fire_if_the_recharge_time_cannot_be_stored(rig):
    rig.play(PLATE, "Mono16", flash=1)
    (rig.folder / "state" / "last-flash.part").mkdir(parents=True)
    assert "cannot be stored" in shoot(rig).detail
    assert FIRE not in rig.writes()


def test_triggers_during_a_shot_or_the_recharge_are_refused_and_never_fired(rig):
    rig.play(PLATE, "Mono16", flash=1)
    rig.open("flash-ir", **WIRING, recharge_s=600).trigger("a")
    with pytest.raises(TriggerRefused, match="under way"):
        rig.driver.trigger("b")
    rig.take()
    for _ in range(2):
        with pytest.raises(TriggerRefused, match="recharging"):
            rig.driver.trigger("c")
        assert rig.wait(0.05) == []
        rig.open("flash-ir", **WIRING, recharge_s=600)
    assert rig.writes().count(FIRE) == 1
    assert shoot(rig, recharge_s=0.01).fault is None


def test_a_check_cannot_fire(rig):
    rig.play(PLATE, "Mono16", flash=1)
    with pytest.raises(TriggerRefused):
        rig.open("flash-ir", Opening(), **WIRING).trigger("a")
    rig.close()
    assert FIRE not in rig.writes()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "`line` and `polarity`"),
        ({"line": "Line1"}, "`line` and `polarity`"),
        (WIRING | {"line": "Line9"}, "LineSelector cannot be `Line9`.*Line0, Line1"),
        (WIRING | {"nodes": {"UserOutputValue": True}}, "may not write UserOutputValue"),
        (WIRING | {"nodes": [{"UserSetLoad": True}]}, "may not write UserSetLoad"),
        (WIRING | {"node_names": {"LineSource": "GPOSource"}}, "no node GPOSource"),
        (WIRING | {"node_names": {"LineSauce": "x"}}, "did you mean `LineSource`"),
        (WIRING | {"nuc_hold": "Off"}, "NUCMode cannot be `Off`.*Automatic, Manual"),
        (WIRING | {"path": "shots"}, "a recording fires no lamps"),
    ],
)
def test_doubtful_wiring_is_refused(rig, keys, message):
    rig.play(PLATE, "Mono16", flash=1)
    with pytest.raises(SettingsError, match=message):
        rig.open("flash-ir", **keys)


def summary(items):
    return [(item.reason if isinstance(item, Lost) else item.fault, item.count) for item in items]


def test_shots_are_cut_from_each_stack_of_a_folder_and_none_is_repeated_after_a_restart(rig):
    folder = rig.folder / "plates"
    folder.mkdir()
    np.save(folder / "1.npy", sequence(cold(20), cooling(70), cold(30), cooling(70)))
    np.save(folder / "2.npy", sequence(cold(20) + 500))
    (folder / "3.npy").write_bytes(b"not a stack")
    np.save(folder / "4.npy", sequence(cold(2), cooling(20)))
    rig.open("flash-ir", path="plates", fps=60)
    items = rig.wait(10)
    told = summary(items)
    assert told[:3] + told[4:] == [(None, 59), (None, 59), ("no_flash", 5), ("cut_short", 22)]
    assert isinstance(items[3], Lost) and items[3].source.endswith("3.npy")
    assert items[0].times[6] == pytest.approx(1 / 60)
    for done, item in enumerate(items, 1):
        rig.open("flash-ir", Opening(cursor=item.cursor), path="plates", fps=60)
        assert summary(rig.wait(10)) == told[done:]


def test_a_shot_is_cut_from_single_images(rig):
    (rig.folder / "images").mkdir()
    for number, image in enumerate(sequence(cold(8), cooling(60))):
        np.save(rig.folder / "images" / f"{number}.npy", image)
    rig.open("flash-ir", path="images")
    assert summary(rig.wait(10)) == [(None, 59)]


def export_plate(folder, counts):
    folder.mkdir(parents=True)
    for number, image in enumerate(counts[:, :6, :8]):
        (folder / f"IR_{number}f.csv").write_bytes(export(image / 100 - 273.15).encode("shift_jis"))


def test_each_folder_of_infrec_exports_is_a_plate_of_its_own(rig):
    plates = [(cold(8), cooling(60)), (cold(20),), (cold(8), cooling(20)), (cold(60),), (cold(8), cooling())]
    for number, levels in enumerate(plates):
        export_plate(rig.folder / "exports" / f"plate {number}", sequence(*levels))
    rig.open("flash-ir", path="exports")
    items = rig.wait(10)
    told = [(None, 59), ("no_flash", 5), ("cut_short", 25), ("no_flash", 5), (None, 59)]
    assert summary(items) == told
    assert items[0].pixels[[4, 5]].mean(axis=(1, 2)) == pytest.approx([20, 30], abs=0.05)
    for done, item in enumerate(items, 1):
        rig.open("flash-ir", Opening(cursor=item.cursor), path="exports")
        assert summary(rig.wait(10)) == told[done:]


def test_a_watched_stack_is_reported_at_once_even_under_a_used_name(rig):
    (rig.folder / "hot").mkdir()
    rig.open("flash-ir", path="hot", watch=True, settle_s=0.01)
    for levels, fault in [(cooling(60), None), (cold(9), "no_flash"), (cooling(20), "cut_short")]:
        np.save(rig.folder / "hot" / "shot.npy", sequence(cold(8), levels))
        assert rig.take()[0].fault == fault
        assert rig.wait(0.2) == []


def test_images_that_are_copied_in_any_order_make_the_same_shot(rig):
    (rig.folder / "hot").mkdir()
    images = sequence(cold(2), cooling(6))
    rig.open("flash-ir", path="hot", watch=True, settle_s=0.5, cold_frames=2, cooling_frames=6)
    for numbers in (range(4, 8), range(4)):
        for number in numbers:
            np.save(rig.folder / "hot" / f"{number}.npy", images[number])
        assert rig.wait(0.1) == []
    assert np.array_equal(rig.take()[0].pixels, images)


@pytest.mark.parametrize(("dropped", "fault"), [(None, None), (34, "lost_frames")])
def test_a_shot_is_cut_from_a_compressed_video(rig, dropped, fault):
    images = ((sequence(cold(32), cooling(80), noise=20) - 29000) // 6).astype("u1")
    with av.open(rig.folder / "plate.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=30, width=32, height=24)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts = number
            video.mux(stream.encode(frame) if number != dropped else [])
        video.mux(stream.encode())
    rig.open("flash-ir", path="plate.mp4")
    (shot,) = rig.wait(10)
    assert (shot.fault, shot.count, shot.pixels.ndim) == (fault, 59, 3)
    assert shot.media_s == pytest.approx(32 / 30, abs=1e-3)
