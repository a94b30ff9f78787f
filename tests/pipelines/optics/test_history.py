import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.errors import InspectdError
from inspectd.events import Finding, FrameRef, Gap
from inspectd.pipeline import Inspection
from inspectd.pipelines.optics import OpticsSettings
from inspectd.pipelines.optics.history import History
from tests.pipelines.optics.pictures import shot


def site(point, diameter=10, snr=8, fails=True):
    area = math.pi * diameter**2 / 4
    measures = {"x_px": point.real, "y_px": point.imag, "diameter_px": diameter, "snr": snr}
    measures |= {"area_px": area, "area_error_px": 0.05 * area}
    return Finding(label="damage_site", score=1, box=(0, 0, 1, 1), measures=measures, fails=fails)


class Station:
    """Restarts before every shot, so each test also shows that the state holds all that matters."""

    def __init__(self, max_diameter=None, acquisition=1):
        self.state, self.shots, self.limit, self.acquisition = None, 0, max_diameter, acquisition

    def shoot(self, *findings, **keys):
        history, ref = History(self.state, self.limit), FrameRef(acquisition=self.acquisition, id=self.shots)
        sightings = history.see(ref, None, Inspection(**{"coverage": 1} | keys, findings=findings))
        self.state, self.shots = history.state(), self.shots + 1
        return sightings


def scattered(count, side, seed=0):
    rng = np.random.default_rng(seed)
    grid = rng.choice((side // 40) ** 2, count, replace=False)
    return (grid % (side // 40) + 1j * (grid // (side // 40))) * 40 + rng.uniform(0, 20, (count, 2)) @ (1, 1j)


def test_growth_is_reported_under_the_first_id_with_its_rate_and_the_shots_left():
    station = Station(max_diameter=40)
    (new,) = station.shoot(site(100 + 100j, fails=False))
    assert [station.shoot(site(100 + 100j, d, fails=False)) for d in (10.5, 9.9, 11)] == [[], [], []]
    (grown,) = station.shoot(site(101 + 100j, 14, fails=False))
    assert (grown.defect_id, grown.finding.measures["change"]) == (new.defect_id, "grown")
    assert grown.finding.measures["growth_rate"] == pytest.approx(math.log(1.96), abs=1e-3)
    # It grew within the last two shots, so it needs 2 × ln(40 / 14) / ln(1.4) more.
    assert grown.finding.measures["shots_left"] == 6


@pytest.mark.parametrize(("quiet_shots", "reports"), [(1, 0), (30, 1)])
def test_a_small_step_counts_once_the_site_has_proved_steady(quiet_shots, reports):
    station = Station()
    for _ in range(quiet_shots):
        station.shoot(site(0j))
    assert len(station.shoot(site(0j, 11))) == reports


def test_lost_frames_count_as_shots_and_frames_without_a_beam_do_not():
    station = Station()
    station.shoot(site(0j))
    station.shoot(coverage=0, reason="no_beam")
    station.shoot(coverage=0, reason="saturated")
    history = History(station.state, None)
    history.miss(Gap(station="s", time="", acquisition=1, first_id=3, count=2, reason="skipped"))
    station.state = history.state()
    (grown,) = station.shoot(site(0j, 20))
    assert grown.finding.measures["growth_rate_per_shot"] == pytest.approx(math.log(4) / 4, abs=1e-4)
    assert grown.finding.measures["shots_left"] is None


def test_a_site_that_creeps_over_the_limit_is_reported_once():
    station = Station(max_diameter=10)
    reports = [station.shoot(site(0j, d, fails=d > 10)) for d in (9.9, 10.1, 9.9, 10.1)]
    assert [[s.finding.measures["change"] for s in r] for r in reports] == [["new"], ["over_limit"], [], []]


def test_a_site_that_flickers_while_the_camera_drifts_is_not_new_again():
    station = Station()
    assert len(station.shoot(site(50 + 50j), site(300 + 80j, 16), site(200 + 300j, snr=2))) == 3
    for drift in range(3, 90, 3):
        assert not station.shoot(site(50 + 50j + drift), site(300 + 80j + drift, 16))
    assert not station.shoot(site(140 + 50j), site(390 + 80j, 16), site(290 + 300j, snr=2))


@given(
    count=st.integers(3, 60),
    shift=st.complex_numbers(max_magnitude=300),
    turn=st.floats(-0.01, 0.01),
    seed=st.integers(0, 99),
)
def test_after_a_jolt_only_the_new_site_is_new(count, shift, turn, seed):
    station, points = Station(), scattered(count + 1, 600, seed)
    station.shoot(*map(site, points[1:]))
    station.shoot(coverage=0, reason="no_beam")
    moved = (points - 300 - 300j) * cmath.exp(1j * turn) + 300 + 300j + shift
    assert [s.finding.measures["x_px"] for s in station.shoot(*map(site, moved))] == [moved[0].real]


def test_a_lone_site_follows_the_camera_and_stays_when_only_the_beam_moves():
    def aperture(x):
        return [(x, 0), (x + 500, 0), (x + 500, 500), (x, 500)]

    station = Station()
    station.shoot(site(200j + 200), outline=aperture(0))
    assert not station.shoot(site(200j + 200), outline=aperture(30))
    assert not station.shoot(site(200j + 230), outline=aperture(30))
    assert not station.shoot(site(200j + 330), outline=aperture(130))
    assert len(station.shoot(site(200j + 330), site(200j + 350), outline=aperture(130))) == 1


def test_thousands_of_sites_survive_a_shift_and_a_turn_in_a_small_state():
    station, points = Station(), scattered(3000, 4096)
    assert len(station.shoot(*map(site, points))) == 3000
    assert not station.shoot(*map(site, points * cmath.exp(0.002j) + 70 - 45j))
    assert len(station.state) < 64 * 3000


def test_ids_do_not_repeat_on_a_new_optic():
    assert len({Station(acquisition=n).shoot(site(0j))[0].defect_id for n in (1, 2)}) == 2


@pytest.mark.parametrize("state", [b"\xc1", b"\x94\x02\x00\xc0\xc4\x00", b"\x94\x01\x00\xc0\xc4\x01x"])
def test_a_state_of_another_kind_is_refused_with_the_way_out(state):
    with pytest.raises(InspectdError, match="inspectd reset"):
        History(state, None)


def test_on_noisy_shots_only_the_growing_site_is_reported_again():
    pipeline, station, reports = OpticsSettings(device="cpu").load(), Station(), []
    for n in range(40):
        sites = [(90, 90, 12, -6), (220, 100, 14, -2.2), (150, 220, 10 * 1.02**n, -6)]
        shift = np.random.default_rng(n).normal(0, 5, 2)
        result = pipeline.inspect(shot(sites, margin=30, shift=shift, seed=n))
        reports += station.shoot(*result.findings, outline=result.outline)
    grown = [s for s in reports if s.finding.measures["change"] == "grown"]
    assert len(reports) - len(grown) == 3
    assert len(grown) >= 2 and all(s.finding.measures["y_px"] > 190 for s in grown)


def test_a_site_keeps_its_identity_as_it_swallows_a_smaller_one():
    station, others = Station(), [site(50 + 50j), site(400 + 90j), site(90 + 400j)]
    large, *_ = station.shoot(site(200 + 200j, 50), site(228 + 200j, 8), *others)
    (grown,) = station.shoot(site(218 + 200j, 80), *others)
    assert grown.defect_id == large.defect_id
    assert grown.finding.measures["growth_rate"] == pytest.approx(2 * math.log(80 / 50), abs=1e-3)
