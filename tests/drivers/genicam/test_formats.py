import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.drivers.genicam.formats import Layout, PixelFormat
from inspectd.errors import SettingsError
from tests.genicam.replay import pack

MONO = {f"Mono{depth}": depth for depth in (8, 10, 12, 14, 16)} | {
    "Mono10p": 10,
    "Mono12p": 12,
    "Mono14p": 14,
    "Mono10Packed": 10,
    "Mono12Packed": 12,
}
BAYER = {f"Bayer{order}8": 8 for order in ("RG", "GR", "GB", "BG")} | {
    "BayerRG12": 12,
    "BayerRG12p": 12,
    "BayerRG16": 16,
}


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("name", [*MONO, "RGB8", "BGR8"])
def test_pixels_arrive_bit_exact(rig, name, padding):
    depth = MONO.get(name, 8)
    sent = np.random.default_rng(0).integers(0, 1 << depth, (3, 6, 20) + (() if name in MONO else (3,)))
    rig.play(sent, name, padding=padding)
    rig.open()
    frames = rig.take(3)
    assert np.array_equal([frame.pixels for frame in frames], sent[..., ::-1] if name == "BGR8" else sent)
    assert frames[0].full_scale == (1 << depth) - 1
    assert frames[0].pixels.flags.c_contiguous


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize("name", BAYER)
def test_a_mosaic_keeps_each_sample_in_its_own_colour(rig, name, padding):
    sent = np.random.default_rng(0).integers(0, 1 << BAYER[name], (1, 12, 16))
    rig.play(sent, name, padding=padding)
    rig.open()
    # GenICam names a mosaic by the first two pixels of its first row.
    cell = {"RG": [[0, 1], [1, 2]], "GR": [[1, 0], [2, 1]], "GB": [[1, 2], [0, 1]], "BG": [[2, 1], [1, 0]]}
    channel = np.tile(cell[name[5:7]], (6, 8))[..., None]
    measured = np.take_along_axis(rig.take()[0].pixels, channel, axis=2)[..., 0]
    assert np.array_equal(measured[1:-1, 1:-1], sent[0, 1:-1, 1:-1])


@pytest.mark.parametrize(
    ("name", "raw", "values"),
    [
        ("Mono12p", "23 61 45", [0x123, 0x456]),
        ("Mono12Packed", "12 63 45", [0x123, 0x456]),
        ("Mono10Packed", "ff 12 80", [0x3FE, 0x201]),
        ("Mono10p", "01 08 30 00 ff", [1, 2, 3, 0x3FC]),
        ("Mono14p", "01 80 00 30 00 f0 ff", [1, 2, 3, 0x3FFC]),
    ],
)
def test_packed_bytes_worked_out_from_the_standard(name, raw, values):
    buffer = np.frombuffer(bytes.fromhex(raw), np.uint8)
    assert PixelFormat(name).decode(buffer, Layout(len(values), 1)).tolist() == [values]


@given(
    name=st.sampled_from(["Mono10p", "Mono12p", "Mono14p", "Mono16"]),
    layout=st.builds(Layout, st.integers(1, 9), st.integers(1, 4), st.integers(0, 3), st.integers(0, 3)),
)
def test_rows_may_end_inside_a_byte(name, layout):
    sent = np.random.default_rng(1).integers(0, 1 << MONO[name], (layout.height, layout.width))
    rows = sent if layout.padding else [sent]
    raw = bytes(layout.offset) + (b"\xee" * layout.padding).join(pack(row, name) for row in rows)
    assert PixelFormat(name).size(layout) == len(raw)
    assert np.array_equal(PixelFormat(name).decode(np.frombuffer(raw, np.uint8), layout), sent)


@pytest.mark.parametrize(("code", "name"), [("0x81080001", "Custom"), ("0x01080002", "Mono8s")])
def test_an_unknown_format_is_refused_by_name_before_acquiring(rig, code, name):
    rig.play(np.zeros((1, 4, 4)), code)
    with pytest.raises(SettingsError, match=f"pixel format {name} is not supported"):
        rig.open()
    assert ("AcquisitionStart", "1") not in rig.writes()
