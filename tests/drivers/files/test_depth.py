import numpy as np
import pytest
from PIL import Image

from tests.drivers.files.media import film, read

DARK, BRIGHT = 3000, 50000


def frames(*peaks):
    return np.array(peaks, np.uint16).repeat(256).reshape(-1, 16, 16)


def write(folder, peaks):
    folder.mkdir(exist_ok=True)
    for name, highest in peaks.items():
        Image.fromarray(frames(highest)[0]).save(folder / f"{name}.png")
    return folder


def scales(items):
    return [item.full_scale for item in items]


@pytest.mark.parametrize(
    ("peaks", "scale"),
    [
        ([DARK, BRIGHT, BRIGHT], 65535),
        ([BRIGHT] * 3 + [DARK] + [BRIGHT] * 3, 65535),
        ([DARK, 16383, 16383, 16383, 9000], 16383),
        ([DARK, 2000, 4000], 4095),
    ],
)
def test_a_dark_file_has_the_depth_of_its_series_wherever_reading_starts(tmp_path, peaks, scale):
    folder = write(tmp_path / "run", {f"frame{n}": highest for n, highest in enumerate(peaks)})
    items = read(folder)
    assert scales(items) == [scale] * len(peaks)
    for done, item in enumerate(items, 1):
        assert scales(read(folder, cursor=item.cursor)) == [scale] * (len(peaks) - done)


def test_a_series_keeps_its_depth_while_the_lamp_is_out(tmp_path):
    write(tmp_path, dict(enumerate([BRIGHT] * 3 + [DARK] * 20)))
    assert set(scales(read(tmp_path))) == {65535}


def test_files_of_other_cameras_lend_no_depth(tmp_path):
    write(tmp_path, {"left1": BRIGHT, "left2": BRIGHT, "right1": DARK, "scene12": DARK, "scene16": BRIGHT})
    assert scales(read(tmp_path)) == [65535, 65535, 4095, 4095, 65535]


def test_files_that_saturate_tell_their_own_depth_whatever_their_names(tmp_path):
    write(tmp_path, {f"scene{bits}": 2**bits - 1 for bits in (10, 12, 14, 16)})
    assert scales(read(tmp_path)) == [1023, 4095, 16383, 65535]


def test_the_dark_frames_after_a_bright_one_keep_its_depth(tmp_path):
    pixels = frames(DARK, BRIGHT, *[DARK] * 28)
    np.save(tmp_path / "a.npy", pixels)
    film(tmp_path / "b.mkv", pixels, "ffv1", "gray16le")
    for name in ("a.npy", "b.mkv"):
        assert set(scales(read(tmp_path / name))[1:]) == {65535}
