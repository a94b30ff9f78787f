import numpy as np
import pytest

from inspectd import dataset
from inspectd.dataset import DatasetError, Truth

STACK = np.random.default_rng(0).integers(0, 256, (3, 8, 10), np.uint8)


def labelled(folder, text, stack=STACK):
    np.save(folder / "windows.npy", stack)
    (folder / "labels.csv").write_text(text)
    return dataset.read(folder)


def test_each_listed_window_is_a_sample_whose_label_covers_it(tmp_path):
    last, first = labelled(tmp_path, "index;label;group;split\n2;Weld;a;test\n0,0;background;;\n")
    assert (last.truths, last.split) == ([Truth("weld", (0, 0, 10, 8))], "test")
    assert (first.truths[0].label, first.split) == ("background", None) and first.group != last.group
    assert np.array_equal([last.frame().pixels, first.frame().pixels], STACK[[2, 0]])


@pytest.mark.parametrize(
    ("text", "stack", "message"),
    [
        ("3,weld", STACK, "line 2: expected an index from 0 to 2, got `3`"),
        ("-1,weld", STACK, "got `-1`"),
        ("1,weld\n1,defect", STACK, "line 3: window 1 is listed twice"),
        ("0,weld", STACK[0], "expected an array of N×H×W, got 8×10"),
        ("", STACK, "has no images"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, stack, message):
    with pytest.raises(DatasetError, match=message):
        labelled(tmp_path, f"index,label\n{text}", stack)
