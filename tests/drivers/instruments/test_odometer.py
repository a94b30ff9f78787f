import pytest

from inspectd.drivers.instruments.odometer import Odometer
from inspectd.errors import SettingsError


def read(tmp_path, text):
    (tmp_path / "run.csv").write_bytes(text.encode())
    return Odometer.read(tmp_path / "run.csv")


@pytest.mark.parametrize(
    "text",
    [
        "time_s,chainage_m\n0,1200\n0.5,1205.5\n",
        "\ufeffTime (s);Chainage (m)\r\n0;1200\r\n0,5;1.205,5\r\n;\r\n",
        'Run 7, up line\n\n"Speed km/h", "Distance [km]", "TimeMs"\n40, 1.2, 0\n\n40, 1.2055, 500',
        't/s\tposition/m\r0\t"1,200"\r0\t"1,200"\r# lap\r.5\t"1,205.5"\r',
        "elapsed_µs,odometer_mm,\n0,1.2e6,\n500000,1205500,\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, text):
    odometer = read(tmp_path, text)
    assert odometer.by_time and odometer.at(0.25) == pytest.approx(1202.75)


def test_the_car_may_stop_and_reverse_but_no_place_is_made_up_beyond_the_log(tmp_path):
    odometer = read(tmp_path, "frame,chainage\n0,10\n10,20\n20,20\n30,5\n")
    assert not odometer.by_time
    assert [odometer.at(frame) for frame in (5, 15, 26, 32, 41)] == [15, 20, 11, 2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1,2\n", "a header with"),
        ("time,chainage (chains)\n0,1\n1,2\n", "a header with"),
        ("time,chainage,distance\n0,1,1\n1,2,2\n", "`chainage` and `distance` could both be meant"),
        ("time,chainage\n0,1\n", "at least two rows"),
        ("time,chainage\n0,1\n2,2\n1,3\n", "line 4: `time` must rise"),
        ("time,chainage\n0,1\n#N/A,2\n3,3\n", "line 3: expected two plain numbers, got `#N/A`"),
        ("time,chainage\n0,1\n1,nan\n", "line 3: expected two plain numbers"),
        ("time,chainage\n0,1\n1,2,5\n", "line 3 has 3 cells"),
        ("time;chainage\n0;1,200\n1;1,210\n", "line 2: .* decimals or thousands"),
        ("time,chainage\n1790000000,1\n1790000001,2\n", "expected time since the first frame"),
    ],
)
def test_a_doubtful_log_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, text)
