import os
import struct
import sys
import tracemalloc
import zlib

import cv2
import h5py
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from inspectd.daemon.station.evidence import _save_raw
from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings, stack
from inspectd.errors import SourceError
from inspectd.frame import Frame, Lost
from tests.drivers.files.media import mark, marks, noise, read


def opencv(path, pixels):
    assert cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)


def hdf5(path, pixels):
    with h5py.File(path, "w") as file:
        file["entry/counts"], file["entry/mask"] = pixels, np.zeros(3)


def save(path, pixels):
    {".npy": np.save, ".fits": fits.writeto, ".h5": hdf5}.get(path.suffix, opencv)(path, pixels)
    return path


def only(path, **settings):
    (item,) = read(path, **settings)
    return item


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm", ".npy", ".fits", ".h5"])
def test_one_scene_is_the_same_at_every_depth(tmp_path, suffix):
    scene = noise(20, 30, top=200)
    forms = {
        255: scene,
        4095: (scene * (4095 / 255)).round().astype(np.uint16),
        65535: scene * np.uint16(257),
    }
    for scale, stored in forms.items():
        for name, pixels in {"grey": stored, "rgb": np.dstack([stored] * 3)}.items():
            frame = only(save(tmp_path / f"{name}{scale}{suffix}", pixels))
            assert (frame.full_scale, frame.pixels.dtype) == (scale, stored.dtype)
            assert np.array_equal(frame.pixels, stored)
            assert np.allclose(frame.pixels / frame.full_scale, scene / 255, atol=2e-4)


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(s, "u1") for s in (".png", ".tif", ".bmp", ".ppm", ".webp")]
    + [(s, "u2") for s in (".png", ".tif", ".ppm")],
)
def test_colour_is_rgb_at_full_depth(tmp_path, suffix, dtype):
    pixels = noise(20, 30, 3, top=np.iinfo(dtype).max, dtype=dtype)
    assert np.array_equal(only(save(tmp_path / f"a{suffix}", pixels)).pixels, pixels)


@pytest.mark.parametrize(
    ("name", "mode"),
    [(n, m) for n in ("a.png", "a.tif") for m in ("P", "RGBA", "LA", "1")]
    + [("a.bmp", "P"), ("a.gif", "P"), ("a.jpg", "RGB"), ("a.jpg", "L"), ("a.jp2", "RGB")],
)
def test_palettes_and_alpha_give_the_colours_that_pillow_shows(tmp_path, name, mode):
    image = Image.fromarray(noise(20, 30, 4))
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        expected = image.convert("L" if mode in ("L", "LA", "1") else "RGB")
    assert np.array_equal(only(tmp_path / name).pixels, expected)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_an_image_stands_as_viewers_show_it(tmp_path, name):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        Image.fromarray(noise(16, 24, 3)).save(tmp_path / name, exif=exif)
        with Image.open(tmp_path / name) as image:
            assert np.array_equal(only(tmp_path / name).pixels, ImageOps.exif_transpose(image))


def test_a_declared_depth_counts_above_the_values_and_the_setting(tmp_path):
    pixels = noise(8, 8, top=99, dtype=np.uint16)
    (tmp_path / "a.pgm").write_bytes(b"P5\n# by a camera\n8 8\n1023\n" + pixels.astype(">u2").tobytes())
    tifffile.imwrite(tmp_path / "b.tif", pixels, extratags=[(281, "H", 1, 16383)])
    tifffile.imwrite(tmp_path / "c.tif", pixels, extratags=[(281, "H", 1, 99)])
    save(tmp_path / "d.png", pixels.astype(np.uint8))
    assert [frame.full_scale for frame in read(tmp_path, bits=11)] == [1023, 16383, 2047, 255]
    assert all(np.array_equal(frame.pixels, pixels) for frame in read(tmp_path))


def test_values_past_the_bits_setting_are_a_gap_but_a_cameras_stamp_is_not(tmp_path):
    pixels = noise(30, 30, top=4095, dtype=np.uint16)
    assert "bits = 16" in only(save(tmp_path / "a.png", pixels << 4), bits=12).detail
    pixels[0, :2] = 60000
    assert only(save(tmp_path / "a.png", pixels), bits=12).full_scale == 4095


@pytest.mark.parametrize(
    ("values", "dtype", "scale"),
    [
        ([0, 1.02], ">f4", 1),
        ([0, 200.5], "f8", 255),
        ([293.1, 310.7], "f4", 4095),
        ([-2000, 2000], ">i2", 4095),
        ([-9000, 9000], "i2", 32767),
        ([0, 1023], ">u2", 1023),
        ([0, 16383], "u2", 16383),
        ([0, 255], "u2", 255),
        ([0, 255 << 2], "u2", 1023),
        ([0, 4095 << 2], "u2", 16383),
        ([0, 4095 << 4], "u2", 65535),
        ([0, 255], "i8", 255),
        ([0, 2**24 + 1], "u4", 2**25 - 1),
    ],
)
def test_any_number_type_keeps_its_values_in_native_order(tmp_path, values, dtype, scale):
    pixels = np.array([values] * 2, dtype)
    frame = only(save(tmp_path / "a.npy", pixels))
    assert np.array_equal(frame.pixels, pixels)
    assert (frame.full_scale, frame.pixels.dtype.isnative, frame.fault) == (scale, True, None)


def test_a_frame_with_nan_must_not_be_judged(tmp_path):
    frame = only(save(tmp_path / "a.tif", np.array([[0.5, np.nan], [np.inf, 0]], np.float32)))
    assert (frame.fault, frame.full_scale) == ("not_finite", 1)


def test_a_stacks_dark_frames_have_the_depth_of_its_bright_ones(tmp_path):
    path = save(tmp_path / "a.npy", np.array([90, 30000, 90], np.uint16).repeat(64).reshape(3, 8, 8))
    frames = read(path)
    assert [f.full_scale for f in frames + read(path, cursor=frames[1].cursor)] == [65535] * 4


STACKS = {
    "a.npy": save,
    "fortran.npy": lambda path, pixels: np.save(path, np.asfortranarray(pixels)),
    "a.fits": save,
    "a.fz": lambda path, pixels: fits.CompImageHDU(pixels).writeto(path),
    "a.h5": save,
    "a.tif": lambda path, pixels: cv2.imwritemulti(str(path), list(pixels)),
    "big.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels, bigtiff=True, byteorder=">", compression="zstd"
    ),
    "imagej.tif": lambda path, pixels: tifffile.imwrite(path, pixels, imagej=True, truncate=True),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_is_frames_or_one_shot_and_resumes_anywhere(tmp_path, name):
    pixels, path = noise(6, 10, 12, top=65535, dtype=np.uint16), tmp_path / name
    STACKS[name](path, pixels)
    frames = read(path)
    assert FilesSettings(path=path).open(Opening()).total == 6
    assert np.array_equal([frame.pixels for frame in frames], pixels)
    assert np.array_equal([frame.pixels for frame in read(path, cursor=frames[3].cursor)], pixels[4:])
    assert read(path, cursor=frames[-1].cursor) == []
    shot = only(path, shots=True, fps=50)
    assert np.array_equal(shot.pixels, pixels)
    assert (shot.count, shot.times.tolist()) == (6, [0, 0.02, 0.04, 0.06, 0.08, 0.1])


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_every_frame_of_an_animation_is_read(tmp_path, name):
    first, *others = (Image.new("L", (8, 8), value) for value in (10, 20, 30))
    first.save(tmp_path / name, save_all=True, append_images=others)
    assert marks(read(tmp_path / name)) == [10, 20, 30]


def test_tiff_previews_planes_and_inverted_grey(tmp_path):
    pixels = noise(10, 12, 3)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate")
        tiff.write(255 - pixels[..., 0], photometric="miniswhite")
        tiff.write(pixels[::2, ::2], subfiletype=1)
    colour, grey = read(tmp_path / "a.tif")
    assert np.array_equal(colour.pixels, pixels)
    assert np.array_equal(grey.pixels, pixels[..., 0])


@pytest.mark.parametrize(("dtype", "scale"), [("u2", 65535), ("u2", 1023), ("f4", 655.35)])
def test_a_stations_raw_evidence_reads_back_as_it_was(tmp_path, dtype, scale):
    shot = Frame(pixels=noise(3, 8, 9).astype(dtype), full_scale=scale, times=np.array([-0.1, 0, 0.3]))
    _save_raw(tmp_path / "raw.tiff", shot)
    again = only(tmp_path, shots=True)
    assert np.array_equal(again.pixels, shot.pixels)
    assert (again.full_scale, again.times.tolist()) == (scale, [-0.1, 0, 0.3])


def test_hdf5_says_which_datasets_to_choose_from(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["dark"], file["light"] = noise(8, 9, 5), noise(8, 9, 5, seed=1)
    assert "set `dataset` to one of: dark, light" in only(tmp_path / "a.h5").detail
    shot = only(tmp_path / "a.h5", dataset="/light", frames_last=True, shots=True)
    assert np.array_equal(shot.pixels, np.moveaxis(noise(8, 9, 5, seed=1), 2, 0))


def test_pythermondt_files_give_kelvin_and_their_own_times(tmp_path):
    counts, times = noise(8, 9, 4, top=99, dtype=np.uint16), [0, 0.1, 0.3, 0.7]
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["Data/Tdata"], file["MetaData/DomainValues"] = counts, times
        file["MetaData/LookUpTable"] = 290 + np.arange(100) / 4
    shot = only(tmp_path / "a.hdf5", shots=True)
    assert np.array_equal(shot.pixels, 290 + np.moveaxis(counts, 2, 0) / 4)
    assert shot.times.tolist() == [frame.media_s for frame in read(tmp_path / "a.hdf5")] == times


def test_a_long_stack_streams_in_the_memory_of_a_few_frames(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (200, 500, 500))
    driver = FilesSettings(path=tmp_path).open(Opening())
    tracemalloc.start()
    count = sum(item is not None for item in driver.frames())
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert most < 10 * 500 * 500


def test_a_large_image_is_decoded_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(stack, "_SLOW_PIXELS", 10)
    assert marks(read(mark(tmp_path / "a.png", 7))) == [7]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".pgm", ".npy", ".fits", ".h5"])
def test_a_cut_off_file_is_a_gap_that_names_it_and_the_run_goes_on(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", noise(144, 160))
    whole = path.read_bytes()
    mark(tmp_path / "b.png", 9)

    @given(st.integers(0, len(whole) - 16))
    def check(size):
        path.write_bytes(whole[:size])
        lost, *rest = read(tmp_path)
        assert isinstance(lost, Lost)
        assert (lost.source, lost.reason, marks(rest)) == (str(path), "unreadable", [9])

    check()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("harm", ["hole", "zero tail", "missing middle"])
def test_damage_that_decoders_would_paint_over_is_a_gap(tmp_path, name, harm):
    path = tmp_path / name
    if name == "a.tif":
        tifffile.imwrite(path, noise(200, 200, top=40), compression="zlib")
    else:
        save(path, noise(200, 200, top=40))
    data = path.read_bytes()
    middle = {
        "hole": bytes(4096) + data[9096:],
        "zero tail": bytes(len(data) - 5000),
        "missing middle": data[9096:],
    }
    path.write_bytes(data[:5000] + middle[harm])
    assert only(path).reason == "unreadable"


def test_a_webcams_padding_in_a_jpeg_is_no_damage(tmp_path):
    path = save(tmp_path / "a.jpg", noise(16, 16))
    expected, data = only(path).pixels, path.read_bytes()
    path.write_bytes(data.replace(b"\xff\xda", b"\0\0\xff\xda", 1) + bytes(100))
    assert np.array_equal(only(path).pixels, expected)


def test_a_cut_off_tiff_stack_gives_its_whole_pages_and_a_gap(tmp_path):
    pixels, path = noise(5, 40, 40), tmp_path / "a.tif"
    for page in pixels:
        tifffile.imwrite(path, page, append=True, metadata=None)
    whole = path.read_bytes()

    @given(st.integers(2000, len(whole) - 1))
    def check(size):
        path.write_bytes(whole[:size])
        items = read(path)
        frames = [item.pixels for item in items if isinstance(item, Frame)]
        assert np.array_equal(frames, pixels[: len(frames)])
        assert isinstance(items[-1], Lost)

    check()


def test_an_image_past_the_limit_is_refused_by_its_header(tmp_path):
    png = bytearray(mark(tmp_path / "a.png", 0).read_bytes())
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "b.pgm").write_bytes(b"P5 60000 60000 255 ")
    tifffile.imwrite(tmp_path / "c.tif", shape=(20000, 20000), dtype="u1")
    np.lib.format.open_memmap(tmp_path / "d.npy", "w+", np.uint8, (20000, 20000))
    assert marks(read(tmp_path)) == ["too_large"] * 4


def test_content_counts_above_the_name(tmp_path):
    for value, (made, name) in enumerate([("x.png", "a.JPG"), ("x.tif", "b.png"), ("x.bmp", "c.001")]):
        mark(tmp_path / made, value).rename(tmp_path / name)
    assert marks(read(tmp_path)) == [0, 1, 2]


@pytest.mark.parametrize("name", ["a.HEIC", "a.dng", "a.seq", "a.npz", "a.fits.gz"])
def test_an_image_format_that_is_not_read_is_never_passed_over(tmp_path, name):
    (tmp_path / name).write_bytes(b"II*\0 and so on")
    assert marks(read(tmp_path)) == ["unsupported"]
    with pytest.raises(SourceError, match="not a format"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.fits", "astropy", "fits"), ("a.h5", "h5py", "hdf5")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    save(tmp_path / name, noise(8, 8))
    monkeypatch.setitem(sys.modules, module, None)
    assert f"inspectd[{extra}]" in only(tmp_path).detail
    with pytest.raises(SourceError, match=rf"inspectd\[{extra}\]"):
        read(tmp_path / name)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".fits", ".h5"])
def test_a_name_that_is_not_utf8_is_read_and_printable(tmp_path, suffix):
    save(tmp_path / f"a{suffix}", noise(8, 8)).rename(tmp_path / os.fsdecode(b"caf\xe9" + suffix.encode()))
    frame = only(tmp_path)
    assert (frame.source, frame.pixels.shape) == (f"{tmp_path}/caf\\xe9{suffix}", (8, 8))
