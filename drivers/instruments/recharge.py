"""Remembers the last flash over crashes and reboots. It never reads the wall clock, which can step."""

import math
import time
from pathlib import Path

from inspectd.drivers.instruments.durable import write_durably

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Recharge:
    def __init__(self, folder: Path, seconds: float) -> None:
        self._file, self._seconds = folder / "last-flash", seconds
        self._boot = BOOT_ID.read_text().strip()
        self._flashed = now = time.monotonic()  # Where the record is unreadable, the flash was just now.
        try:
            boot, flashed = self._file.read_text().split()
            # The monotonic clock starts at boot, so a flash of an earlier boot was before its zero.
            self._flashed = min(now, float(flashed)) if boot == self._boot else 0.0
        except FileNotFoundError:
            self._flashed = -math.inf
        except (OSError, ValueError):
            pass

    def remaining_s(self) -> float:
        return max(self._flashed + self._seconds - time.monotonic(), 0.0)

    def begin(self) -> None:
        """Record a flash now. It is on the disk when this returns; otherwise OSError is raised."""
        self._flashed = time.monotonic()
        with write_durably(self._file) as file:
            file.write(f"{self._boot} {self._flashed}\n".encode())
