import csv
import io
import os
import re
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.daemon.console import index, listing
from inspectd.daemon.console.amendment import Refused, Verdict
from inspectd.daemon.console.desk import FrameFilter
from inspectd.daemon.console.listing import Filter
from inspectd.daemon.console.spreadsheet import lines
from inspectd.daemon.console.track import BINS, Window
from tests.daemon.console.plant import finding


def at(hour):
    return f"2027-01-01T{hour:02}:00:00.000000Z"


def seqs(page):
    return [row["event"].seq for row in page["defects"]]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, [6, 5, 4, 3, 2, 1]),
        ({"station": "b"}, [6, 4, 2]),
        ({"station": "a", "label": "pit"}, [1]),
        ({"label": "none"}, []),
        ({"review": "rejected"}, [3]),
        ({"since": datetime.fromisoformat("2027-01-01T05:00:00+01:00")}, [6, 5, 2]),
        ({"since": datetime.fromisoformat(at(2)), "until": datetime.fromisoformat(at(5))}, [5, 4, 3]),
        ({"until": datetime.fromisoformat(at(0))}, []),
    ],
)
def test_filters_combine_and_pages_join_up_even_over_a_clock_step(plant, wanted, expected):
    for n, hour in enumerate([0, 9, 2, 3, 4, 5]):
        found = finding(label="spot" if n % 3 else "pit")
        plant.defects(found, station="ab"[n % 2], time=at(hour), evidence=False)
    plant.desk.review_defect(3, Verdict(decision="rejected"))
    found, before = [], None
    while not found or before:
        page = plant.desk.defects(Filter(**wanted, limit=2, before=before))
        found, before = [*found, seqs(page)], page["next"]
        assert page["total"] == len(expected)
    assert [seq for page in found for seq in page] == expected
    assert seqs(plant.desk.defects(Filter(**wanted, limit=1, after=0))) == expected[-1:]


def test_the_newest_are_indexed_first_and_a_site_keeps_its_reports_in_order(plant, monkeypatch):
    monkeypatch.setattr(index, "STEP_EVENTS", 2)
    monkeypatch.setattr("inspectd.daemon.console.desk.INDEX_FOR_S", 0)
    for area in range(5):
        plant.defects(finding(area_px=area, chainage_m=1.0), site="site", evidence=False)
    page = plant.desk.defects(Filter())
    assert (seqs(page), page["unindexed"]) == ([5, 4], 3)
    plant.defects(finding(area_px=5, chainage_m=1.0), site="site", evidence=False)
    assert plant.desk.index.catch_up(10) == 0
    assert [report["measures"]["area_px"] for report in plant.desk.defect(2)["history"]] == list(range(6))
    assert [row["grown"] for row in plant.desk.defects(Filter())["defects"]] == [True] * 5 + [False]
    assert seqs(plant.desk.chart(Window(station="a"))) == [6]


def test_the_index_leaves_the_last_of_a_disk_to_the_journal(plant, monkeypatch):
    plant.defects(evidence=False)
    monkeypatch.setattr(index, "NEEDS_FREE", 2**60)
    assert plant.desk.defects(Filter()) == {"defects": [], "total": 0, "next": None, "unindexed": 1}


def test_kept_frames_are_paged_and_filtered(plant):
    names = [plant.kept(station="a-1" if n % 2 else "a") for n in range(5)]
    plant.review(names[4], complete=True)
    first = plant.desk.frames(FrameFilter(limit=3))
    rest = plant.desk.frames(FrameFilter(limit=3, before=first["next"]))
    assert [frame["name"] for frame in first["frames"] + rest["frames"]] == names[::-1]
    assert rest["next"] is None
    waiting = plant.desk.frames(FrameFilter(station="a", review="unreviewed"))
    assert [frame["name"] for frame in waiting["frames"]] == [names[2], names[0]]


@pytest.mark.parametrize("length", [0, 6, 100, 1000])
def test_a_frame_that_a_power_cut_left_short_counts_as_gone_and_hides_no_other(plant, length):
    whole, cut, (event,) = plant.kept(), plant.kept(), plant.defects()
    for file in (f"evidence/kept/{cut}/raw.tiff", event.evidence["raw"]):
        os.truncate(plant.state / file, length)
    assert [frame["name"] for frame in plant.desk.frames(FrameFilter())["frames"]] == [whole]
    assert plant.desk.review_defect(event.seq, Verdict(decision="confirmed"))["frame"]["name"] is None
    with pytest.raises(Refused, match="not kept"):
        plant.review(cut, complete=True)


def test_the_map_claims_only_what_was_judged(plant):
    plant.travel(0, 100)
    plant.travel(100, 150, verdict="not_inspectable")
    plant.travel(300, 200, acquisition=2)
    plant.travel(0, 100, station="untracked", acquisition=3, pipeline="onnx")
    plant.skip(40, 45)
    plant.skip(5, 6, station="dark")
    plant.defects(station="bench", evidence=False)
    wrong, right = (plant.defects(finding(chainage_m=m), evidence=False)[0] for m in (10, 20.5))
    plant.desk.review_defect(wrong.seq, Verdict(decision="rejected"))
    plant.desk.review_defect(right.seq, Verdict(decision="relabelled", label="dirt"))
    chart = plant.desk.chart(Window(station="a"))
    assert plant.desk.summary()["mapped"] == ["a", "dark"]
    assert chart["surveyed"] == [(0, 100), (200, 300)]
    assert chart["uninspected"] == [{"from_m": 40, "to_m": 45, "reasons": ["too_dark"], "count": 1}]
    assert [(row["event"].seq, row["review_label"]) for row in chart["defects"]] == [(right.seq, "dirt")]
    assert plant.desk.chart(Window(station="a", from_m=41, to_m=42))["uninspected"] == chart["uninspected"]


def test_a_time_filter_that_hides_an_uninspected_stretch_does_not_call_it_inspected(plant):
    plant.travel(0, 100, time=at(0))
    plant.skip(40, 45)
    plant.travel(101, 200, time=at(5))
    assert plant.desk.chart(Window(station="a"))["surveyed"] == [(0, 200)]
    recent = plant.desk.chart(Window(station="a", since=datetime.fromisoformat(at(4))))
    assert (recent["surveyed"], recent["uninspected"]) == ([(101, 200)], [])


def test_a_crowded_map_counts_every_defect_in_bins(plant):
    plant.defects(*(finding(chainage_m=n / 2) for n in range(2 * BINS)), evidence=False)
    chart = plant.desk.chart(Window(station="a", from_m=0, to_m=BINS))
    assert (chart["bins"], chart["defects"]) == ([2] * BINS, None)


def test_the_csv_holds_every_match_with_its_review_and_no_formula(plant, monkeypatch):
    monkeypatch.setattr(listing, "CSV_ROWS", 2)
    for _ in range(5):
        plant.defects(finding(label="@é", chainage_m=-1.5), station="=a", tag="-2+3", evidence=False)
    plant.desk.review_defect(5, Verdict(decision="relabelled", label="pit"))
    data = b"".join(listing.table(plant.desk.index, plant.desk.reviews, Filter(station="=a")))
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert [row["seq"] for row in rows] == list("54321")
    expected = {"station": "'=a", "label": "'@é", "tag": "'-2+3", "chainage_m": "-1.5", "review_label": "pit"}
    assert expected.items() <= rows[0].items()


@given(st.text('=+-@\t\r\n;,"a ', max_size=8), st.sampled_from(",;\t"))
def test_no_separator_that_a_spreadsheet_may_choose_finds_a_formula(text, separator):
    written = lines([[1, text, text]]).decode()
    for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
        assert not any(re.match(r"\s*[-=+@]", cell) for cell in row)
    assert next(csv.reader(io.StringIO(written, newline="")))[1].replace("'", "") == text
