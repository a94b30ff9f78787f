"""The tracker, fed by a detector that is never wrong, so that every mistake is its own."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd.drivers.simulator.rail.track import Track
from inspectd.events import Finding, FrameRef, Gap
from inspectd.pipeline import Inspection
from inspectd.pipelines.rail.gauge import Gauge
from inspectd.pipelines.rail.tracking import RailTracker
from inspectd.pipelines.rail.tracking.grain import grain as grain_of
from inspectd.tracker import Sighting, Unseen

WIDTH, HEAD, HEIGHT = 96, 36, 500
LEFT = (WIDTH - HEAD) // 2
TRACK = Track(1, WIDTH, HEAD, 0, defects_per_m=0.5)
RUN_M = 14
MARKS = [(n, mark) for n in range(-1, RUN_M + 3) for mark in TRACK.metre(n).marks if mark.label == "defect"]


def true_defects(low, high):
    """(chainage, length in mm) of the defects that reach into the stretch."""
    places = [(n + (m.box[1] + m.box[3] / 2) / 500, m.box[3] * 2) for n, m in MARKS]
    return [(at, mm) for at, mm in places if at + mm / 2000 > low + 0.001 and at - mm / 2000 < high - 0.001]


def new_tracker(state=None, head_width_mm=72, frame_length_m=None):
    def gauge(inspection):
        return Gauge(inspection.outline, head_width_mm, frame_length_m) if inspection.outline else None

    return RailTracker(state, gauge, downwards=True)


def look(chainage_m, upside_down=False, grain=True, surveyed=True):
    frame, truths = TRACK.view(chainage_m, HEIGHT)
    outline = [(LEFT, 0), (LEFT + HEAD, 0), (LEFT + HEAD, HEIGHT), (LEFT, HEIGHT)]
    boxes = [truth.box for truth in truths if truth.label == "defect"]
    strip = frame.pixels[:, LEFT : LEFT + HEAD]
    if upside_down:
        strip, boxes = strip[::-1].copy(), [(x, HEIGHT - y - h, w, h) for x, y, w, h in boxes]
    findings = [
        Finding(label="defect", score=0.9, box=box, measures=Gauge(outline, 72, None).measures(box))
        for box in boxes
    ]
    trace = grain_of(strip) if grain else None
    inspection = Inspection(coverage=1, findings=findings, outline=outline, trace=trace)
    return frame if surveyed else replace(frame, chainage_m=None), inspection


def drive(chainages, restart_at=(), tracker_keys=None, change=lambda n, seen: seen, **keys):
    tracker, reports, acquisition = new_tracker(**tracker_keys or {}), [], 1
    for n, chainage_m in enumerate(chainages):
        if n in restart_at:
            tracker, acquisition = new_tracker(tracker.state(), **tracker_keys or {}), acquisition + 1
        frame, inspection = look(chainage_m, **keys)
        if (inspection := change(n, inspection)) is None:
            gap = Gap(station="", time="", acquisition=acquisition, first_id=n, count=1, reason="queue_full")
            reports += tracker.miss(gap)
        else:
            reports += tracker.see(
                FrameRef(acquisition=acquisition, id=n), replace(frame, media_s=n / 25), inspection
            )
    return [*reports, *tracker.finish()]


def placed(reports):
    measures = [report.finding.measures for report in reports if isinstance(report, Sighting)]
    return sorted((m["chainage_m"], m["length_mm"]) for m in measures)


def unseen(reports):
    return [(r.reason, round(r.from_m, 1), round(r.to_m, 1)) for r in reports if isinstance(r, Unseen)]


legs = st.lists(st.tuples(st.sampled_from([0, 0.02, 0.2, 0.45, 0.7, -0.3]), st.integers(1, 8)), max_size=6)


@settings(max_examples=30)
@given(legs, st.booleans(), st.booleans(), st.sets(st.integers(1, 40), max_size=3), st.integers(66, 78))
def test_each_defect_is_one_event_in_its_place_however_the_car_moves(
    legs, back, upside_down, restarts, head_mm
):
    steps = [0.3, 0.3, *itertools.chain.from_iterable([step] * count for step, count in legs)]
    chainages = np.cumsum([0, *steps]).clip(0, RUN_M)
    chainages = (RUN_M - chainages if back else chainages).tolist()
    reports = drive(chainages, restarts, {"head_width_mm": head_mm}, upside_down=upside_down)
    expected = true_defects(min(chainages) - 0.5, max(chainages) + 0.5)
    assert [at for at, _ in placed(reports)] == pytest.approx([at for at, _ in expected], abs=0.05)
    assert unseen(reports) == []


def test_the_halves_of_a_defect_that_a_border_cuts_are_joined():
    at, length_mm = true_defects(2, RUN_M)[0]
    reports = drive([at - 0.5, at + 0.5])
    assert pytest.approx((at, length_mm), abs=0.01, rel=0.05) in placed(reports)
    assert len(placed(reports)) == len(true_defects(at - 1, at + 1))


@pytest.mark.parametrize(("step", "grain"), [(0.3, False), (0.04, False), (0.04, True)])
def test_a_slow_car_and_steel_without_grain_still_show_which_way_up_the_camera_is(step, grain):
    chainages = np.arange(2, 9, step).tolist()
    reports = drive(chainages, upside_down=True, grain=grain)
    expected = true_defects(1.5, chainages[-1] + 0.5)
    assert [at for at, _ in placed(reports)] == pytest.approx([at for at, _ in expected], abs=0.05)


@pytest.mark.parametrize("step", [0.35, -0.35, 1])
def test_without_chainage_defects_are_still_joined(step):
    chainages = np.arange(1, RUN_M, abs(step))[:: 1 if step > 0 else -1].tolist()
    reports = drive(chainages, {7, 20}, surveyed=False)
    assert len(reports) == len(true_defects(0.5, max(chainages) + 0.5)) > 4
    assert not any("chainage_m" in report.finding.measures for report in reports)


def test_a_car_that_stands_over_a_defect_reports_it_within_a_second_with_its_best_picture():
    at, _ = true_defects(2, RUN_M)[0]
    tracker, reports = new_tracker(), []
    for n, chainage_m in enumerate([at - 0.4, at - 0.2, *[at] * 60]):
        frame, inspection = look(chainage_m)
        seen = tracker.see(FrameRef(acquisition=1, id=n), replace(frame, media_s=n / 25), inspection)
        reports += [(n, r) for r in seen if abs(r.finding.measures["chainage_m"] - at) < 0.05]
    ((when, report),) = reports
    assert when < 25 and report.ref.id == 2 and report.view[0].chainage_m == at
    assert tracker.flush() == []


@pytest.mark.parametrize("direction", [1, -1])
def test_stretches_that_no_frame_judged_are_reported_by_chainage(direction):
    def change(n, inspection):
        if n in (2, 6, 7, 8, 9):  # the first is covered by its neighbours
            return None
        return Inspection(coverage=0, reason="too_dark") if 20 <= n < 26 else inspection

    start = 0 if direction > 0 else 12.4
    reports = drive([start + direction * 0.4 * n for n in range(32)], change=change)
    expected = [("queue_full", 2.5, 3.5), ("too_dark", 8.1, 9.9)]
    if direction < 0:
        expected = [(why, round(12.4 - high, 1), round(12.4 - low, 1)) for why, low, high in expected]
    assert unseen(reports) == expected


def test_a_shadow_on_part_of_a_frame_and_a_car_too_fast_for_its_camera_leave_stretches():
    def change(n, inspection):
        return replace(inspection, coverage=0.6, reason="too_dark", unjudged=[(LEFT, 100, HEAD, 200)])

    assert unseen(drive([5], change=change)) == [("too_dark", 4.7, 5.1)]
    (stretch,) = (
        r for r in drive([0, 2, 4, 6, 8], tracker_keys={"frame_length_m": 1}) if isinstance(r, Unseen)
    )
    assert (stretch.reason, stretch.from_m, stretch.to_m) == ("between_frames", 0.5, 7.5)
    assert stretch.coverage == pytest.approx(3 / 7)


def test_a_long_blind_run_is_reported_as_it_goes_and_the_state_stays_small():
    tracker, reports = new_tracker(), []
    frame, inspection = look(0)
    for n in range(1200):
        seen = inspection if n == 0 else Inspection(coverage=0, reason="no_rail")
        reports += tracker.see(FrameRef(acquisition=1, id=n), replace(frame, chainage_m=n * 0.25), seen)
    stretches = unseen([*reports, *tracker.finish()])
    assert len(stretches) == 3 and (stretches[0][1], stretches[-1][2]) == (0.5, 300.2)
    assert all(a[2] == b[1] for a, b in itertools.pairwise(stretches))
    assert len(tracker.state()) < 1200


def pass_over(chainages, defects, pause=False, box=(LEFT + 10, 8)):
    """Defects given as (from_m, to_m), all in one line, on steel without grain."""
    tracker, reports = new_tracker(), []
    frame, plain = look(0, grain=False)
    for n, at in enumerate(chainages):
        rows = [
            np.clip(np.round((np.array(ends) - at + 0.5) * HEIGHT), 0, HEIGHT).tolist() for ends in defects
        ]
        boxes = [(box[0], int(top), box[1], int(bottom - top)) for top, bottom in rows if bottom > top]
        findings = [
            Finding(label="defect", score=0.9, box=b, measures={"length_mm": b[3] * 2.0}) for b in boxes
        ]
        ref = FrameRef(acquisition=1, id=n)
        reports += tracker.see(
            ref, replace(frame, chainage_m=at, media_s=n / 25), replace(plain, findings=findings)
        )
        reports += tracker.flush() if pause else []
    return [*reports, *tracker.finish()]


@pytest.mark.parametrize(
    "defects",
    [
        [(at - 0.01, at + 0.01) for at in (2.57, 4.42, 6.3, 8.25)],
        [(1.43, 1.45), (1.54, 1.58)],
        [(1.42, 1.44), (1.52, 3.02)],
    ],
)
def test_neighbours_in_frames_that_follow_on_stay_apart(defects):
    expected = [((low + high) / 2, 1000 * (high - low)) for low, high in defects]
    assert np.allclose(placed(pass_over(range(10), defects)), expected, atol=0.005, rtol=0.01)


def test_two_boxes_that_overlap_in_one_frame_are_one_defect():
    assert len(pass_over([1], [(1.1, 1.12), (1.112, 1.132), (1.14, 1.16)])) == 2


def test_a_long_defect_that_a_pause_reported_in_part_is_reported_again_under_its_id():
    reports = pass_over(range(5), [(0.46, 3)], pause=True)
    assert len({report.defect_id for report in reports}) == 1
    assert placed(reports)[-1] == pytest.approx((1.73, 2540), rel=0.01)


def test_a_classifiers_failing_frames_are_not_one_long_defect():
    assert placed(pass_over(range(1, 4), [(0, 9)], box=(LEFT, HEAD))) == [(1, 1000), (2, 1000), (3, 1000)]


def test_a_car_without_chainage_that_stands_on_smooth_steel_repeats_nothing():
    at, _ = true_defects(2, RUN_M)[0]
    assert len(drive([at] * 40, grain=False, surveyed=False)) == len(true_defects(at - 0.5, at + 0.5))


def test_a_dark_patch_is_reported_whole_at_a_crawl():
    def change(n, inspection):
        top, bottom = (int(np.clip((end - n * 0.02 + 0.5) * HEIGHT, 0, HEIGHT)) for end in (2, 2.6))
        dark = [(LEFT, top, HEAD, bottom - top)] if bottom > top else []
        return replace(inspection, unjudged=dark, reason="too_dark" if dark else None)

    assert unseen(drive([n * 0.02 for n in range(200)], change=change)) == [("too_dark", 2, 2.6)]


def test_a_return_trip_in_the_dark_is_reported_and_a_new_run_elsewhere_is_no_outage():
    tracker, reports = new_tracker(), []
    frame, sound = look(0, grain=False)
    sound, dark = replace(sound, findings=[]), Inspection(coverage=0, reason="too_dark")
    trip = [*((1, at, sound) for at in range(5000, 5300)), *((1, at, dark) for at in range(5299, 4999, -1))]
    for n, (acquisition, at, seen) in enumerate(
        [*trip, (2, 7000, sound), (2, 7001, sound), (3, 7050, sound)]
    ):
        reports += tracker.see(FrameRef(acquisition=acquisition, id=n), replace(frame, chainage_m=at), seen)
    *back, outage = unseen([*reports, *tracker.finish()])
    assert sum(high - low for why, low, high in back if why == "too_dark") == pytest.approx(200, abs=2)
    assert outage == ("station_down", 7001.5, 7049.5)


def test_pauses_between_frames_that_leave_holes_bring_no_flood():
    assert unseen(pass_over(range(0, 40, 2), [], pause=True)) == [("between_frames", 0.5, 37.5)]


@pytest.mark.parametrize("seconds_a_file", [0.001, 10])
def test_when_a_standing_defect_in_images_is_reported_does_not_depend_on_how_fast_they_are_read(
    seconds_a_file,
):
    tracker, (frame, inspection) = new_tracker(), look(true_defects(2, RUN_M)[0][0])
    files = (replace(frame, source=f"{n}.png", captured=n * seconds_a_file) for n in range(30))
    reports = [tracker.see(FrameRef(acquisition=1, id=n), file, inspection) for n, file in enumerate(files)]
    assert [n for n, due in enumerate(reports) if due] == [19]
