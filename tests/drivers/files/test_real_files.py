"""Each file is compared with what a library that the driver does not use for it reads."""

import cv2
import h5py
import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.drivers.files.media import read

pytestmark = pytest.mark.realdata

IMAGES = {
    "formats/12bit.cropped.tif": (1, 4095),
    "formats/12in16bit.tif": (1, 4095),
    "formats/16bit.MM.cropped.tif": (1, 4095),
    "formats/16bit.deflate.tif": (1, 4095),
    "formats/JPGconverted.png": (1, 65535),
    "formats/calcium_imaging.tif": (1000, 65535),
    "formats/example_radiometric.tiff": (1, 65535),
    "formats/hopper.bmp": (1, 255),
    "formats/hopper_16bit.pgm": (1, 65535),
    "formats/hopper_8bit.pgm": (1, 255),
    "formats/pil123p.png": (1, 255),
    "formats/stuck.tif": (5, 4095),
    "laser-beam-frames/images/FBWR_151.pgm": (1, 255),
    "laser-beam-frames/images/TEM01_200mm.pgm": (1, 65535),
    "laser-beam-frames/images/astigmatic_beam.tif": (1, 255),
    "laser-beam-frames/images/k-200mm.png": (1, 255),
    "laser-beam-frames/images/sb_259mm_10.pgm": (1, 65535),
    "laser-beam-frames/images/t-510mm.pgm": (1, 255),
    "laser-beam-frames/images/t-hene.pgm": (1, 255),
}
FITS = {"formats/m13.fits": ((300, 300), 0), "formats/a8280271.fits": ((520, 536), 32768)}
VIDEOS = {
    "formats/bulk-water.mov": (480, 24),
    "formats/realshort.mp4": (36, 30),
    "formats/stream_daq_test_output_200px.avi": (118, 20),
}


@pytest.mark.parametrize("name", IMAGES)
def test_images_have_the_values_that_pillow_reads(data, name):
    frames = read(data / name)
    assert (len(frames), *{frame.full_scale for frame in frames}) == IMAGES[name]
    with Image.open(data / name) as image:
        for frame, page in zip(frames, ImageSequence.Iterator(image), strict=True):
            expected = np.asarray(page.convert("RGBA"))[..., :3] if page.mode in ("P", "RGBA") else page
            assert (np.atleast_3d(frame.pixels) == np.atleast_3d(expected)).all()


@pytest.mark.parametrize("name", FITS)
def test_fits_has_the_values_that_the_standard_gives(data, name):
    (shape, zero), raw = FITS[name], (data / name).read_bytes()
    start = (raw.index(b"END".ljust(80)) // 2880 + 1) * 2880
    (frame,) = read(data / name)
    stored = np.frombuffer(raw, ">i2", shape[0] * shape[1], start).reshape(shape)
    assert np.array_equal(frame.pixels, stored.astype(int) + zero)


@pytest.mark.parametrize("name", VIDEOS)
def test_videos_have_the_frames_that_opencv_reads(data, name):
    (count, rate), frames, capture = VIDEOS[name], read(data / name), cv2.VideoCapture(str(data / name))
    assert len(frames) == count
    assert frames[-1].media_s == pytest.approx((count - 1) / rate, rel=0.002)
    for frame in frames:
        assert np.abs(np.atleast_3d(frame.pixels) - capture.read()[1][..., ::-1].astype(np.int16)).max() <= 3
    rest = read(data / name, cursor=frames[-20].cursor)
    assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(rest, frames[-19:], strict=True))


def test_the_lists_above_cover_both_folders(data):
    sources = {frame.source for name in ("formats", "laser-beam-frames") for frame in read(data / name)}
    files = {
        p
        for name in ("formats", "laser-beam-frames")
        for p in (data / name).rglob("*.*")
        if p.suffix != ".md"
    }
    assert sources == set(map(str, files)) == {str(data / name) for name in [*IMAGES, *FITS, *VIDEOS]}


def test_thermography_sets_are_one_shot_a_file(data):
    (plate,) = read(data / "thermo-cfrp-squares", shots=True)
    assert np.array_equal(plate.pixels, np.load(data / "thermo-cfrp-squares" / "sequence.npy"))
    shots = read(data / "thermo-sim-pythermondt", shots=True)
    assert len(shots) == 4
    for shot in shots:
        with h5py.File(shot.source) as file:
            kelvin = file["MetaData/LookUpTable"][:][file["Data/Tdata"][:]]
            assert np.abs(shot.pixels - np.moveaxis(kelvin, 2, 0)).max() < 1e-4
            assert np.array_equal(shot.times, file["MetaData/DomainValues"])
