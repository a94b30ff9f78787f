import numpy as np
import pytest

from inspectd.errors import SourceError
from tests.drivers.files.media import mark, marks, read

CELSIUS = np.array([[23.51, -4.25, 100.0], [24.0, 25.75, 26.13]], np.float32)


def export(celsius=CELSIUS):
    rows = ["\t".join([str(y), *(f"{value:.2f}" for value in row)]) for y, row in enumerate(celsius)]
    header = "\t".join(["y/x", *map(str, range(celsius.shape[1]))])
    return "".join(f"{line}\t\r\n" for line in ["放射率\t0.95", "単位\t℃", "", header, *rows])


@pytest.mark.parametrize(
    "data",
    [
        export().encode("shift_jis"),
        export().encode("utf-16"),
        export().replace("\t\r\n", "\n").strip().encode("utf-8-sig"),
        export().replace("\t", ",").replace("\n", "").encode(),
        export().replace("\t", "; ").replace(".", ",").encode(),
        "\n".join('"' + line.replace("\t", '","') + '"' for line in export().split("\t\r\n")).encode(),
        export().replace(".", ",").replace("\t", ";").encode() + b";;;\r\nMax;24;25,75;100\r\n",
    ],
    ids=["shift-jis", "utf-16", "trimmed", "commas", "decimal-commas", "quoted", "footer"],
)
def test_an_export_gives_its_temperatures_however_it_was_saved(tmp_path, data):
    (tmp_path / "IR001.CSV").write_bytes(data)
    (frame,) = read(tmp_path)
    assert np.array_equal(frame.pixels, CELSIUS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (export()[:-9], "row 1 has 2 values, and the header has 3"),
        (export()[:-5], "cut off in its last value"),
        (export().replace("25.75", "over"), "row 1: could not convert string to float: 'over'"),
        (export().replace("\n1\t", "\n2\t"), "row 2 follows row 0"),
        (export().replace("\n1\t", "\n\t") + "2\t1\t2\t3\n", "row 24.00 follows row 0"),
        ("", "empty"),
        ("23.5," * 320, "lacks the `y/x` header"),
    ],
)
def test_a_faulty_export_is_a_gap_that_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_bytes(text.encode())
    (lost,) = read(tmp_path)
    assert cause in lost.detail


def test_a_table_of_labels_is_stray(tmp_path):
    (tmp_path / "boxes.csv").write_text("file,label,x,y,width,height\na.png,defect,1,2,3,4\n")
    mark(tmp_path / "a.png", 1)
    assert marks(read(tmp_path)) == [1]
    with pytest.raises(SourceError, match=r"boxes\.csv: this is not an image"):
        read(tmp_path / "boxes.csv")


def test_frames_in_one_file_or_in_a_folder_are_a_shot(tmp_path):
    (tmp_path / "folder").mkdir()
    for i in range(12):
        (tmp_path / "folder" / f"plate_{i}f.csv").write_bytes(export(CELSIUS + i).encode())
    (tmp_path / "all.csv").write_bytes("".join(export(CELSIUS + i) for i in range(12)).encode())
    shots = read(tmp_path, shots=True)
    assert [shot.source for shot in shots] == [f"{tmp_path}/all.csv", f"{tmp_path}/folder"]
    assert np.allclose([shot.pixels for shot in shots], [CELSIUS + i for i in range(12)])
