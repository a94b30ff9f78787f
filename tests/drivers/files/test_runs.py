from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings
from inspectd.drivers.files.runs import CHUNK_SAMPLES, OVERLAP
from inspectd.frame import Lost
from tests.drivers.files.media import noise, take

RUN = noise(12, 2 * CHUNK_SAMPLES + 100)
SHORT = RUN[:, :50]
NAMES = [f"ch{n}" for n in range(12)]


def chunks(path, *, folder=None, cursor=None, unrelated=False, **settings):
    opening = Opening(folder=folder, cursor=cursor, runs=True, unrelated=unrelated)
    with closing(FilesSettings(path=path, **settings).open(opening)) as driver:
        return list(filter(None, driver.frames()))


def lines(run, delimiter=","):
    return [delimiter.join(map(str, sample)) for sample in run.T.tolist()]


def table(folder, rows, **options):
    (folder / "run.csv").write_text("\n".join(rows) + "\n", **options)
    return folder / "run.csv"


def write(folder, kind):
    folder.mkdir()
    if kind == "csv":
        table(folder, lines(RUN))
    elif kind == "images":
        for n, start in enumerate(range(0, RUN.shape[1], CHUNK_SAMPLES), 9):
            Image.fromarray(RUN[:, start : start + CHUNK_SAMPLES]).save(folder / f"part{n}.png")
    else:
        np.save(folder / "run.npy", np.asarray(RUN, order=kind))
    return folder


@pytest.mark.parametrize("kind", ["C", "F", "csv", "images"])
def test_chunks_tile_the_run_and_carry_their_neighbours_edges(tmp_path, kind):
    frames = chunks(write(tmp_path / "run", kind), mm_per_sample=2)
    assert np.array_equal(np.hstack([frame.pixels for frame in frames]), RUN)
    assert [(f.chunk.origin, f.chainage_m) for f in frames] == [(0, 0), (2048, 4.096), (4096, 8.192)]
    assert frames[0].chunk.before is None and frames[2].chunk.after is None
    assert np.array_equal(frames[1].chunk.before, RUN[:, CHUNK_SAMPLES - OVERLAP : CHUNK_SAMPLES])
    assert np.array_equal(frames[1].chunk.after, RUN[:, 2 * CHUNK_SAMPLES :])


@pytest.mark.parametrize("kind", ["C", "csv", "images"])
def test_a_run_resumes_from_any_cursor(tmp_path, kind):
    path = write(tmp_path / "run", kind)
    for n in range(3):
        frames = chunks(path, folder=tmp_path / f"state{n}")
        rest = chunks(path, folder=tmp_path / f"state{n}", cursor=frames[n].cursor)
        assert [f.chunk.origin for f in rest] == [f.chunk.origin for f in frames[n + 1 :]]
        for again, first in zip(rest, frames[n + 1 :], strict=True):
            assert np.array_equal(again.pixels, first.pixels)
            assert kind == "images" or np.array_equal(again.chunk.before, first.chunk.before)


def test_only_images_are_consecutive_unless_the_key_says_otherwise(tmp_path):
    images = write(tmp_path / "images", "images")
    assert {f.chunk.origin for f in chunks(images, unrelated=True) + chunks(images, consecutive=False)} == {0}
    (arrays := tmp_path / "arrays").mkdir()
    for name in "ab":
        np.save(arrays / name, SHORT)
    assert [f.chunk.origin for f in chunks(arrays) + chunks(arrays, consecutive=True)] == [0, 0, 0, 50]


def test_images_that_meet_in_a_step_lend_each_other_nothing(tmp_path):
    for n in range(2):
        Image.fromarray(SHORT // 8 + 100 * n).save(tmp_path / f"{n}.png")
    first, second = chunks(tmp_path)
    assert (first.chunk.after, second.chunk.before, second.chunk.origin) == (None, None, 50)


def test_the_last_image_in_a_hot_folder_does_not_wait_for_ever(tmp_path):
    settings = FilesSettings(path=tmp_path, watch=True, settle_s=0.02)
    with closing(settings.open(Opening(runs=True))) as driver, closing(driver.frames()) as items:
        for n in range(2):
            Image.fromarray(SHORT).save(tmp_path / f"{n}.png")
            assert [frame.chunk.origin for frame in take(items, 1)] == [50 * n]


def test_an_image_stays_whole_unless_it_is_very_long(tmp_path):
    for name, samples in (("a.png", 5000), ("b.png", 9000)):
        Image.fromarray(noise(12, samples)).save(tmp_path / name)
    assert [f.pixels.shape[1] for f in chunks(tmp_path)] == [5000, 2048, 2048, 2048, 2048, 808]


@pytest.mark.parametrize("run", [noise(12, 2049, 3), noise(12, 2049).astype(">u2")])
def test_arrays_in_colour_or_the_other_byte_order_are_runs_too(tmp_path, run):
    np.save(tmp_path / "run.npy", run)
    assert np.array_equal(np.hstack([frame.pixels for frame in chunks(tmp_path)]), run)


def test_nan_is_a_dead_reading_and_no_fault(tmp_path):
    np.save(tmp_path / "run.npy", np.where(SHORT > 200, np.nan, SHORT))
    assert chunks(tmp_path)[0].fault is None


def test_an_array_with_a_row_for_each_sample_is_refused(tmp_path):
    np.save(tmp_path / "run.npy", RUN.T)
    assert "transpose" in chunks(tmp_path)[0].detail


@pytest.mark.parametrize(
    "rows",
    [
        [",".join(NAMES), *lines(SHORT)],
        ["Run 17, line B", "", ";".join(NAMES), *lines(SHORT, ";"), "", "End of run"],
        [line.replace(".", ",") for line in lines(SHORT.astype(float), ";")],
        ["# " + " ".join(NAMES), *lines(SHORT, "  ")],
        [",".join(map(str, range(12))), *lines(SHORT)],
        ["," + ",".join(map(str, range(12))), *(f"{n},{line}" for n, line in enumerate(lines(SHORT)))],
        [
            "time\t" + "\t".join(NAMES),
            *(f"12:00:{n:02}\t{line}" for n, line in enumerate(lines(SHORT, "\t"))),
        ],
        [line + "," for line in [",".join(NAMES), *lines(SHORT)]],
        ['"' + line.replace(",", '","') + '"' for line in [",".join(NAMES), *lines(SHORT)]],
    ],
)
def test_csv_as_people_save_it_gives_the_same_run(tmp_path, rows):
    (frame,) = chunks(table(tmp_path, rows, encoding="utf-8-sig", newline="\r\n").parent)
    assert np.array_equal(frame.pixels, SHORT)


def test_empty_cells_are_dead_readings(tmp_path):
    rows = lines(SHORT)
    rows[3], rows[4], rows[5] = "," + rows[3].partition(",")[2], "," * 11, ",".join(["NaN"] * 12)
    (frame,) = chunks(table(tmp_path, rows))
    assert np.isnan(frame.pixels).sum(0)[2:7].tolist() == [0, 1, 12, 12, 0]


def test_a_spoilt_line_costs_only_itself(tmp_path):
    rows = lines(SHORT)
    rows[20] = rows[20][:9]
    before, lost, after = chunks(table(tmp_path, rows))
    assert isinstance(lost, Lost) and lost.detail.startswith("line 21 has")
    assert (before.pixels.shape[1], after.chunk.origin, after.pixels.shape[1]) == (20, 21, 29)


def with_odometer(name, step):
    rows = [f"{100 * step + n * step:g},{line}" for n, line in enumerate(lines(SHORT))]
    return [",".join([name, *NAMES]), *rows] if name else rows


@pytest.mark.parametrize(
    ("name", "step", "keys"),
    [
        ("distance_m", 0.003, {}),
        ("Odometer (mm)", 3, {}),
        ("odometer", 0.003, {}),
        ("wheel", 0.3, {"odometer": "Wheel", "odometer_unit": "cm"}),
        (None, 3, {"odometer": 1, "odometer_unit": "mm"}),
    ],
)
def test_an_odometer_column_gives_the_distances(tmp_path, name, step, keys):
    (frame,) = chunks(table(tmp_path, with_odometer(name, step)), **keys)
    assert np.array_equal(frame.pixels, SHORT)
    assert [frame.chainage_m, frame.chunk.chainage_m(60)] == pytest.approx([0.3, 0.48])


@pytest.mark.parametrize(
    ("rows", "keys", "cause"),
    [
        (with_odometer("odometer", 3), {}, "set `odometer_unit`"),
        (with_odometer(None, 3), {}, "column 1 only rises"),
        (lines(SHORT), {"odometer": "wheel"}, "no column `wheel`"),
        (lines(RUN.T), {}, "transpose"),
        (["file,label", "a.png,defect"], {}, "8 sensors or more"),
    ],
)
def test_a_table_that_is_ambiguous_is_a_gap_that_names_the_cause(tmp_path, rows, keys, cause):
    (lost,) = chunks(table(tmp_path, rows), **keys)
    assert cause in lost.detail
