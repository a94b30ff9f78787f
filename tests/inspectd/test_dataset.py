import numpy as np
import pytest

from inspectd import dataset
from inspectd.dataset import DatasetError, Truth
from inspectd.frame import Frame

HEADER = "file,label,x,y,width,height\n"
PIT = Truth("pit", (1, 2, 3, 4))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png", "Thumbs.db", ".DS_Store"):
        (tmp_path / "images" / name).touch()
    (tmp_path / "boxes.csv").write_text(HEADER + "a.png,pit,1,2,3,4\n")
    return tmp_path


@pytest.mark.parametrize(
    ("shape", "dtype", "shot"),
    [((8, 9), "u1", False), ((8, 9, 3), "u1", False), ((8, 9), "u2", False), ((5, 8, 9), "f4", True)],
)
def test_what_is_written_reads_back(tmp_path, shape, dtype, shot):
    pixels = np.random.default_rng(0).uniform(0, 250, shape).astype(dtype)
    frame = Frame(pixels=pixels, full_scale=255, times=np.arange(5) if shot else None)
    dataset.write(tmp_path / "set", [(frame, [PIT], "train"), (frame, [], "test")])
    first, second = dataset.read(tmp_path / "set")
    assert (first.truths, first.split, second.truths, second.split) == ([PIT], "train", [], "test")
    assert first.group != second.group
    assert np.array_equal(first.frame(shot).pixels, pixels)


def test_an_existing_set_is_never_overwritten(folder):
    with pytest.raises(DatasetError, match="already exists"):
        dataset.write(folder, [])


def test_without_images_csv_every_image_is_a_sample_with_no_split(folder):
    samples = dataset.read(folder)
    assert [(s.path.name, s.truths, s.split) for s in samples] == [
        ("a.png", [PIT], None),
        ("b.png", [], None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufefffile,label,x,y,width,height\r\na.png,pit,1,2,3,4\r\n,,,,,\r\n",
        "File;Label;X;Y;Width;Height\na.png;Pit;1,0;2,2;3;4\n",
        "file\tlabel\tx\ty\twidth\theight\nimages\\a.png\tpit\t1\t2\t3\t4",
        'Line 3 labels\n\nlabel, file, x, y, height, width, note\n"pit", a.png , 1.0, 2, 4, 3, "deep, old"\n',
    ],
)
def test_a_spreadsheets_csv_reads_like_a_clean_one(folder, text):
    (folder / "boxes.csv").write_bytes(text.encode())
    assert dataset.read(folder)[0].truths == [PIT]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("boxes.csv", "file,label\n", "expected a header with the columns file, label, x"),
        ("boxes.csv", HEADER + "c.png,pit,1,2,3,4", "line 2: there is no file `c.png`"),
        ("boxes.csv", HEADER + "a.png,pit,one,2,3,4", "line 2: x `one` is not a number"),
        ("boxes.csv", HEADER + "a.png,pit,nan,2,3,4", "x `nan` is not a number"),
        ("boxes.csv", HEADER + 'a.png,pit,"1,234",2,3,4', "x `1,234` is ambiguous"),
        ("boxes.csv", HEADER + "a.png,pit,0.5,0.5,0.1,0.1", "not as fractions"),
        ("boxes.csv", HEADER + "a.png,pit,1,2,3", "`height` is empty"),
        ("boxes.csv", HEADER + "a.png,pit,1,5,2,3,4", "more cells than the header"),
        ("boxes.csv", HEADER + "a.png,écaille,1,2,3,4", "save it as CSV UTF-8"),
        ("images.csv", "file,split\na.png,tset", "unknown split `tset`; did you mean `test`"),
        ("images.csv", "file,split\na.png,train\na.png,test", "listed twice"),
        ("images.csv", "file\nb.png", "`a.png` is not listed in images.csv"),
        ("images.csv", "file\n", "has no images"),
    ],
)
def test_a_mistake_is_named(folder, name, text, message):
    (folder / name).write_text(text, encoding="latin-1")
    with pytest.raises(DatasetError, match=message):
        dataset.read(folder)


def test_an_image_that_cannot_be_decoded_is_named(folder):
    (folder / "images/a.png").write_text("not a picture")
    with pytest.raises(DatasetError, match=r"a\.png"):
        dataset.read(folder)[0].frame()
