"""The life of one optic: each site keeps its identity from shot to shot, and is reported when it grows."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from inspectd.errors import InspectdError
from inspectd.events import Finding, FrameRef, Gap
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.optics.registration import Sites, register
from inspectd.pipelines.optics.site import CLEAR_SNR
from inspectd.tracker import Sighting, Tracker

VERSION = 1
RECORD = np.dtype(
    [
        ("id", "<u8", 3),  # The acquisition, frame and finding of its first sighting.
        ("point", "<c8"),  # In the latest shot.
        ("diameter", "<f4"),
        ("area", "<f4"),  # What growth is measured from: as last reported.
        ("error", "<f4"),  # Of that area, as a share.
        ("scatter", "<f4"),  # The variance of its area from shot to shot, over what `error` predicts.
        ("since", "<u4"),  # The last shot in which it was no larger.
        ("seen", "<u4"),
        ("clear", "?"),  # Too strong to flicker.
        ("failed", "?"),
    ]
)
MAX_KNOWN = 20_000
GROWTH_DEVIATIONS = 4
STEADY_SHOTS = 10


class _State(msgspec.Struct, array_like=True):
    version: int = VERSION
    shots: int = 0
    beam: tuple[float, float] | None = None
    records: bytes = b""


class History(Tracker):
    def __init__(self, state: bytes | None, max_diameter_px: float | None) -> None:
        try:
            saved = msgspec.msgpack.decode(state, type=_State) if state else _State()
            if saved.version != VERSION:
                raise ValueError(f"it has version {saved.version}")
            self._known: Pixels = np.frombuffer(saved.records, RECORD).copy()
        except ValueError as error:
            raise InspectdError(
                f"the optic's history cannot be read ({error}); `inspectd reset` keeps it and starts anew"
            ) from None
        self._shots, self._beam = saved.shots, saved.beam
        self._max_diameter = max_diameter_px

    def state(self) -> bytes:
        return msgspec.msgpack.encode(_State(VERSION, self._shots, self._beam, self._known.tobytes()))

    def miss(self, gap: Gap) -> Sequence[Sighting]:
        self._shots += gap.count or 0
        return ()

    def see(self, ref: FrameRef, frame: Frame, inspection: Inspection) -> Sequence[Sighting]:
        self._shots += inspection.reason != "no_beam"
        if not (findings := inspection.findings):
            return ()
        fresh = np.array([self._record(ref, n, finding) for n, finding in enumerate(findings)], RECORD)
        partners = self._register(fresh, inspection.outline)
        sightings = []
        for finding, now, partner in zip(findings, fresh, partners.tolist(), strict=True):
            record = now if partner < 0 else self._known[partner]
            change = {"change": "new"} if partner < 0 else self._update(record, now)
            if change:
                finding = msgspec.structs.replace(finding, measures=finding.measures | change)
                name = "-".join(map(str, record["id"].tolist()))
                sightings.append(Sighting(defect_id=name, ref=ref, finding=finding, view=(frame, inspection)))
        self._known = np.concatenate([self._known, fresh[partners < 0]])
        if len(self._known) > MAX_KNOWN:
            self._known = self._known[np.argsort(self._known["seen"], kind="stable")[-MAX_KNOWN:]]
        return sightings

    def _record(self, ref: FrameRef, number: int, finding: Finding) -> tuple[object, ...]:
        keys = ("x_px", "y_px", "diameter_px", "area_px", "area_error_px", "snr")
        x, y, diameter, area, error, snr = (float(finding.measures[key] or 0) for key in keys)
        return (
            *((ref.acquisition, ref.id, number), complex(x, y), diameter, area, error / area, 1),
            *(self._shots, self._shots, snr >= CLEAR_SNR, finding.fails),
        )

    def _register(self, fresh: Pixels, outline: Sequence[tuple[float, float]]) -> Pixels:
        known, before = self._known, self._beam
        self._beam = tuple(((np.min(outline, 0) + np.max(outline, 0)) / 2).tolist()) if outline else None
        beam_shift = complex(*self._beam) - complex(*before) if self._beam and before else 0j
        steady = known["seen"] + STEADY_SHOTS > known["seen"].max(initial=0)
        # One or two faint sites come and go by themselves, so they prove no shift but the beam's.
        if np.count_nonzero(steady) < 3 and abs(beam_shift) < 8:
            steady &= known["clear"]
        known["point"], partners = register(
            Sites(known["point"], known["diameter"]),
            steady,
            Sites(fresh["point"], fresh["diameter"]),
            beam_shift,
        )
        return partners

    def _update(self, record: np.void, now: np.void) -> dict[str, int | float | str | None]:
        """Bring the record up to date, and return what there is to report of the site, if anything."""
        record["point"] += (now["point"] - record["point"]) / 4
        # Clutter that stands still does not move the edge, so a site that has proved steady is held to that.
        noise = math.hypot(now["error"], record["error"]) * math.sqrt(
            min(max(3 * record["scatter"], 0.25), 1)
        )
        step = 2 * math.log(now["diameter"] / record["diameter"]) / now["error"]
        record["scatter"] += (min(step**2 / 2, 4) - record["scatter"]) / 8
        for key in ("diameter", "seen", "clear"):
            record[key] = now[key]
        growth = math.log(now["area"] / record["area"])
        grown = growth > GROWTH_DEVIATIONS * noise
        change: dict[str, int | float | str | None] = {}
        if grown:
            rate = growth / max(self._shots - int(record["since"]), 1)
            room = self._max_diameter and 2 * math.log(self._max_diameter / float(now["diameter"]))
            change = {
                "change": "grown",
                "growth_rate": round(growth, 4),
                "growth_rate_per_shot": round(rate, 6),
                "shots_left": None if room is None else max(math.floor(room / rate), 0),
            }
        elif now["failed"] and not record["failed"]:
            change = {"change": "over_limit", "growth_rate": round(growth, 4), "shots_left": 0}
        record["failed"] |= now["failed"]
        # A poor first measurement would otherwise hide growth for good.
        if change or now["error"] < record["error"] / 2:
            record["area"], record["error"] = now["area"], now["error"]
        if now["area"] <= record["area"]:
            record["since"] = self._shots
        return change
