import time

import pytest

from inspectd.drivers.instruments import recharge
from inspectd.drivers.instruments.recharge import Recharge


def test_lamps_that_never_fired_are_ready(tmp_path):
    assert Recharge(tmp_path, 1e9).remaining_s() == 0


def test_the_time_runs_on_over_a_restart_whatever_the_wall_clock_does(tmp_path, monkeypatch):
    Recharge(tmp_path, 100).begin()
    now = time.monotonic()
    monkeypatch.setattr("time.time", lambda: 4e9)
    monkeypatch.setattr("time.monotonic", lambda: now + 30)
    assert Recharge(tmp_path, 100).remaining_s() == pytest.approx(70, abs=5)


def test_after_a_reboot_the_flash_is_taken_to_be_as_recent_as_it_can_be(tmp_path, monkeypatch):
    Recharge(tmp_path, 100).begin()
    (tmp_path / "boot_id").write_text("another\n")
    monkeypatch.setattr(recharge, "BOOT_ID", tmp_path / "boot_id")
    monkeypatch.setattr("time.monotonic", lambda: 20.0)
    assert Recharge(tmp_path, 100).remaining_s() == 80


@pytest.mark.parametrize("record", [b"", b"\xff\x00", b"a b c"])
def test_a_damaged_record_means_a_whole_recharge(tmp_path, record):
    (tmp_path / "last-flash").write_bytes(record)
    assert Recharge(tmp_path, 100).remaining_s() > 95
