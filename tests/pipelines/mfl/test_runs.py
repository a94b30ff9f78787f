import csv
import io
import tracemalloc

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from inspectd.daemon.cli.features import features
from inspectd.drivers.files.runs import CHUNK_SAMPLES
from inspectd.errors import InspectdError
from inspectd.events import Defect, FrameRef, Gap, Result, Uninspected, encode
from tests.drivers.files.test_runs import chunks
from tests.pipelines.mfl.pipes import events, near, pipe, pipeline


def saved(folder, run, name="run.npy"):
    np.save(folder / name, run)
    return folder / name


def as_images(folder, run, samples):
    for n, start in enumerate(range(0, run.shape[1], samples)):
        Image.fromarray((run[:, start : start + samples] * 4).astype(np.uint16)).save(folder / f"part{n}.png")
    return folder


def measures(defects, key):
    return [defect.finding.measures.get(key) for defect in defects]


@pytest.mark.parametrize("off", [-5, -1, -0.5, 0, 4])
def test_a_defect_on_the_border_of_two_chunks_is_one_event(tmp_path, off):
    path = saved(tmp_path, pipe(CHUNK_SAMPLES + 300, [(CHUNK_SAMPLES + off, 0, 11, 5)], [1000]))
    (defect,) = events(path, kind=Defect, mm_per_sample=2)
    found = defect.finding.measures
    assert found["chainage_m"] == pytest.approx((CHUNK_SAMPLES + off) / 500, abs=0.002)
    assert found["from_girth_weld_m"] == pytest.approx((CHUNK_SAMPLES + off - 1000) / 500, abs=0.004)
    assert found["length_mm"] == pytest.approx(22, abs=2.1)


def test_with_no_scale_places_are_in_samples_and_no_metres_are_made_up(tmp_path):
    first, second = events(saved(tmp_path, pipe(2600, [(100, 9), (2400, 9)], [700])), kind=Defect)
    assert near(measures([first, second], "along_px"), [100, 2400])
    assert second.frame.origin_px + second.finding.box[0] == pytest.approx(2397, abs=1)
    assert measures([first, second], "from_girth_weld_px") == [None, pytest.approx(1700, abs=1.5)]
    assert not [key for key in second.finding.measures if key.endswith(("_m", "_mm"))]


def test_an_odometer_places_defects_whatever_the_speed(tmp_path):
    odometer = 5000 + np.cumsum(np.linspace(0.001, 0.004, 600))
    header = ",".join(["odometer_m", *(f"s{n}" for n in range(64))])
    table = np.column_stack([odometer, pipe(600, [(500, 16)], [100]).T])
    np.savetxt(tmp_path / "run.csv", table, "%.4f", ",", header=header, comments="")
    (defect,) = events(tmp_path / "run.csv", kind=Defect)
    assert defect.finding.measures["chainage_m"] == pytest.approx(odometer[500], abs=0.004)
    assert defect.finding.measures["from_girth_weld_m"] == pytest.approx(
        odometer[500] - odometer[100], abs=0.005
    )


@pytest.mark.parametrize(("error", "gaps"), [("#N/A", 0), ("#DIV/0!", 1)])
def test_a_line_that_starts_with_a_spreadsheet_s_error_is_no_note(tmp_path, error, gaps):
    lines = [",".join(f"{reading:.1f}" for reading in sample) for sample in pipe(300, [(200, 16)]).T]
    lines[60] = error + "," + lines[60].partition(",")[2]
    (tmp_path / "run.csv").write_text("\n".join(["# a note", *lines]))
    (defect,) = events(tmp_path / "run.csv", kind=Defect)
    assert defect.finding.measures["along_px"] == pytest.approx(200, abs=0.4)
    assert len(events(tmp_path / "run.csv", kind=Gap)) == gaps


def test_images_are_one_run_only_as_a_sequence(tmp_path):
    as_images(tmp_path, pipe(900, [(300, 20), (750, 40)], [100]), 300)
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        defects = events(*paths, kind=Defect, sequence=True)
        assert near(measures(defects, "from_girth_weld_px"), [200, 650])
    assert near(measures(events(tmp_path, kind=Defect), "along_px")[-1:], [150])


def test_the_windows_of_a_stack_are_unrelated(tmp_path):
    windows = np.stack([pipe(64, [(58, 20)], [12]), pipe(64, [(58, 20)], seed=1), pipe(64, seed=2)])
    seen = events(saved(tmp_path, windows))
    assert [event.verdict for event in seen if isinstance(event, Result)] == ["fail", "fail", "pass"]
    assert measures([e for e in seen if isinstance(e, Defect)], "from_girth_weld_px") == [
        pytest.approx(46, abs=1.5),
        None,
    ]


def test_a_dead_stretch_across_chunks_is_one_uninspected_event(tmp_path):
    run = pipe(2600)
    run[:32, 1984:2240] = np.nan
    (unseen,) = events(saved(tmp_path, run), kind=Uninspected, mm_per_sample=1)
    assert (unseen.from_m, unseen.to_m, unseen.coverage, unseen.reason) == (1.984, 2.24, 0.5, "dead_sensors")


@pytest.mark.parametrize("driver", [{}, {"mm_per_sample": 1}])
def test_a_weld_is_not_measured_from_across_a_blackout_that_may_hide_another(tmp_path, driver):
    run = pipe(2600, [(300, 9), (700, 9), (1200, 9), (2400, 9)], [100, 500, 1000])
    run[:, 480:520] = run[:, 1500:1520] = np.nan
    found = measures(events(saved(tmp_path, run), kind=Defect, **driver), "from_girth_weld_px")
    assert found == [pytest.approx(200, abs=1.5), None, pytest.approx(200, abs=1.5), None]


def test_a_lost_image_is_uninspected_and_the_weld_before_it_is_not_measured_from(tmp_path):
    as_images(tmp_path, pipe(900, [(750, 40)], [100]), 300)
    (tmp_path / "part1.png").write_bytes(b"\x89PNG spoilt")
    seen = events(tmp_path, kind=Gap | Uninspected | Defect, sequence=True, mm_per_sample=1)
    by_kind = {type(event): event for event in seen}
    assert (by_kind[Uninspected].from_m, by_kind[Uninspected].to_m, len(seen)) == (0.3, 0.6, 3)
    found = by_kind[Defect].finding.measures
    assert found["chainage_m"] == pytest.approx(0.75, abs=0.002) and "from_girth_weld_m" not in found


def test_a_restart_after_any_chunk_neither_loses_nor_repeats_a_defect(tmp_path):
    (folder := tmp_path / "run").mkdir()
    as_images(folder, pipe(900, [(300, 20), (599, 63), (750, 40)], [100]), 300)
    cursor, state, found = None, None, []
    while frames := chunks(folder, folder=tmp_path / "state", cursor=cursor):
        tracker = pipeline().tracker(state)
        found += tracker.see(FrameRef(acquisition=1, id=0), frames[0], pipeline().inspect(frames[0]))
        cursor, state = frames[0].cursor, tracker.state()
    assert near(measures(found, "from_girth_weld_px"), [200, 499, 650])


def test_a_longer_run_needs_no_more_memory(tmp_path):
    def peak(samples):
        path = saved(tmp_path, pipe(samples, sensors=16))
        tracemalloc.start()
        try:
            assert len(events(path, kind=Result)) == samples // CHUNK_SAMPLES
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30 * CHUNK_SAMPLES) < 1.3 * peak(3 * CHUNK_SAMPLES)


def listed(*arguments):
    (app := typer.Typer()).command()(features)
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_feature_list_has_each_weld_and_defect_once_and_in_order(tmp_path):
    run = pipe(2600, [(300, 16), (2300, 0)], [100, CHUNK_SAMPLES])
    path = saved(tmp_path, -run, "a;=1+1.npy")
    rows = listed(path, "--set", "mm_per_sample=2")
    assert [(row["feature"], row["joint"], row["clock"]) for row in rows] == [
        ("girth_weld", "1", ""),
        ("defect", "1", "3:00"),
        ("girth_weld", "2", ""),
        ("defect", "2", "12:00"),
    ]
    assert near([float(row["from_girth_weld_m"]) for row in rows[1::2]], [0.4, 0.504], within=0.004)
    assert float(rows[1]["peak_counts"]) < 0 and rows[1]["source"].endswith("a;'=1+1.npy")

    (tmp_path / "events").write_bytes(b"\n".join(map(encode, events(path, mm_per_sample=2))))
    assert listed(tmp_path / "events", "--events") == rows


def test_a_chunk_with_a_defect_still_lists_what_was_not_judged(tmp_path):
    run = pipe(600, [(100, 9), (500, 9)])
    run[:, 256:352] = np.nan
    path = saved(tmp_path, run)
    assert [row["feature"] for row in listed(path)] == ["defect", "defect", "uninspected"]
    in_metres = listed(path, "--set", "mm_per_sample=2")
    assert [row["feature"] for row in in_metres] == ["defect", "uninspected", "defect"]


def test_a_feature_list_with_a_hole_says_so(tmp_path):
    (tmp_path / "run.npy").write_bytes(b"\x93NUMPY spoilt")
    with pytest.raises(InspectdError, match="not whole"):
        listed(tmp_path / "run.npy", "--out", tmp_path / "list.csv")
    assert (tmp_path / "list.csv").read_text("utf-8-sig").splitlines()[1].startswith("unread,")
