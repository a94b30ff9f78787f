"""Dark-frame, flat-field and hot-pixel correction, and the file that holds what it needs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import cv2
import msgspec
import numpy as np

from inspectd.drivers.instruments.durable import write_durably
from inspectd.errors import SettingsError
from inspectd.frame import Pixels

VERSION = 1
MAX_BAD_SHARE = 0.01
"""Filling in more of the sensor than this could paint over a defect."""

Conditions = dict[str, str | bool | int | float | None]


@dataclass(frozen=True, slots=True)
class Calibration:
    """`dark` is in counts, and `gain` evens out the response. `hot` and `dead` mask pixels to fill in."""

    conditions: Conditions
    dark: Pixels
    hot: Pixels
    gain: Pixels
    dead: Pixels

    @classmethod
    def from_dark(cls, dark: Pixels, conditions: Conditions, full_scale: int) -> Self:
        if (level := np.median(dark) / full_scale) > 0.25:
            raise SettingsError(f"the dark frames are at {level:.0%} of full scale; cover the sensor")
        excess = dark - _surroundings(dark)
        deviation = 1.4826 * np.median(np.abs(excess))
        # Milder pixels are mended by subtracting their dark level.
        hot = excess > max(8 * deviation, 0.002 * full_scale, 3)
        _refuse_many(hot, "hot; cover the sensor")
        return cls(conditions, dark, hot, np.ones_like(dark), np.zeros_like(hot))

    def with_flat(self, flat: Pixels, full_scale: int) -> Self:
        response = flat - self.dark
        typical = np.median(response)
        if typical < 0.1 * full_scale or np.mean(flat[~self.hot] > 0.98 * full_scale) > 0.001:
            raise SettingsError(
                f"the flat frames are {typical / full_scale:.0%} of full scale above dark; "
                "light the sensor evenly to about half, with no part saturated"
            )
        around = _surroundings(response)
        dead = (np.abs(response - around) > 0.5 * around) | (response < 0.1 * typical)
        _refuse_many(dead, "dead or unlit; light the whole sensor evenly")
        return replace(self, gain=typical / np.where(dead, typical, response), dead=dead)

    def check(self, now: Conditions) -> None:
        changes = [
            f"{name} was {then} and is {now.get(name)}"
            for name, then in self.conditions.items()
            if then != now.get(name)
        ]
        if changes:
            raise SettingsError(
                f"calibration: it does not fit this camera, for {', '.join(changes)}; "
                "record it again with `inspectd calibrate`"
            )

    def save(self, path: Path) -> None:
        with write_durably(path) as file:
            np.savez(
                file,
                version=VERSION,
                conditions=msgspec.json.encode(self.conditions).decode(),
                dark=self.dark,
                hot=self.hot,
                gain=self.gain,
                dead=self.dead,
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            raise SettingsError(
                f"calibration: there is no {path}; record it with `inspectd calibrate CONFIG STATION dark`"
            )
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                if (version := int(saved["version"])) != VERSION:
                    raise SettingsError(f"calibration: {path} has version {version}, and not {VERSION}")
                conditions = msgspec.json.decode(str(saved["conditions"]), type=Conditions)
                return cls(conditions, saved["dark"], saved["hot"], saved["gain"], saved["dead"])
        except (OSError, ValueError, KeyError, BadZipFile) as error:
            raise SettingsError(f"calibration: {path} cannot be read as a calibration: {error}") from None


class Correction:
    """Corrects frames at their own depth. A saturated pixel stays at full scale, to be seen as such."""

    def __init__(self, calibration: Calibration, full_scale: int) -> None:
        self._dark, self._gain, self._full_scale = calibration.dark, calibration.gain, full_scale
        bad = calibration.hot | calibration.dead
        self._bad = np.flatnonzero(bad)
        self._donors = _nearest_sound(bad)

    def __call__(self, raw: Pixels) -> Pixels:
        depth = cv2.CV_8U if raw.dtype == np.uint8 else cv2.CV_16U
        pixels = cv2.multiply(cv2.subtract(raw, self._dark, dtype=cv2.CV_32F), self._gain, dtype=depth)
        np.minimum(pixels, self._full_scale, out=pixels)
        pixels[raw >= self._full_scale] = self._full_scale
        pixels.put(self._bad, np.sort(pixels.take(self._donors), axis=1)[:, _DONORS // 2])
        return pixels


_DONORS = 5


def _nearest_sound(bad: Pixels) -> Pixels:
    """For each bad pixel, the flat indices of the nearest sound ones, whose median takes its place."""
    reach = 4
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    nearest_first = np.argsort(np.hypot(dy, dx), kind="stable")
    y, x = np.nonzero(bad)
    rows = np.clip(y[:, None] + dy[nearest_first], 0, bad.shape[0] - 1)
    columns = np.clip(x[:, None] + dx[nearest_first], 0, bad.shape[1] - 1)
    sound_first = np.argsort(bad[rows, columns], axis=1, kind="stable")[:, :_DONORS]
    return np.take_along_axis(rows * bad.shape[1] + columns, sound_first, axis=1)


def _surroundings(image: Pixels) -> Pixels:
    return cv2.medianBlur(image, 5)


def _refuse_many(bad: Pixels, advice: str) -> None:
    if (share := bad.mean()) > MAX_BAD_SHARE:
        raise SettingsError(f"{share:.1%} of the pixels look {advice}")
