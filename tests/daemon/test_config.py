from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.config import read
from inspectd.daemon.config import load
from inspectd.daemon.logs import redact
from inspectd.errors import SettingsError

STATION = '[stations.a]\ndriver = { type = "counter" }\npipeline = { type = "scripted" }\n'
DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "stations: expected 1 to 64 tables"),
        ("state_dir = ", "Invalid value"),
        ("statedir = 'x'\n" + STATION, "statedir: unknown key; did you mean `state_dir`?"),
        ("state_dir = 3\n" + STATION, "state_dir: expected a path, got `int`"),
        (STATION + "[events]\nbind = 5555", "events.bind: expected `str`, got `int`"),
        (
            STATION + "[events]\nbind = ':5555'",
            "events: expected `bind` to be such as `tcp://127.0.0.1:5555`",
        ),
        (STATION + "[events]\nsecret_key = 'k'", "both `secret_key` and `client_keys`"),
        (STATION + "[metrics]\nbind = ':9477'", "metrics: expected `bind` to be such as `127.0.0.1:9477`"),
        (STATION + "queue_mb = 0", "stations.a.queue_mb: expected `int` >= 1"),
        (STATION + "frame_timeout_s = '5s'", "stations.a.frame_timeout_s: expected `float`, got `str`"),
        (STATION.replace("pipeline =", "#"), "stations.a.pipeline: this key is required"),
        (
            STATION.replace('{ type = "scripted" }', '"rail"'),
            "stations.a.pipeline: expected a table, got `str`",
        ),
        (
            STATION.replace('type = "counter"', ""),
            "stations.a.driver.type: this key is required; expected one",
        ),
        (
            STATION.replace("scripted", "rial"),
            "stations.a.pipeline.type: `rial` is not among the pipelines; did",
        ),
        (STATION.replace('"counter"', '"counter", fsp = 1'), "stations.a.driver.fsp: unknown key"),
        (
            STATION.replace('"counter"', '"counter", "frame rate" = 1'),
            "stations.a.driver.frame rate: unknown",
        ),
        (
            STATION.replace('"scripted"', '"rail", device = "gpu"'),
            "device: unknown value `gpu`; did you mean",
        ),
        (STATION.replace("stations.a", 'stations."a.b"'), "with no `.` or `/`, got 'a.b'"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_what_was_expected(tmp_path, text, message):
    path = tmp_path / "line.toml"
    path.write_text(text)
    with pytest.raises(SettingsError) as raised:
        load(path)
    assert str(raised.value).startswith(f"{path}: ") and message in str(raised.value)


def test_a_file_from_notepad_loads_and_its_paths_start_at_the_file(tmp_path):
    path = tmp_path / "line.toml"
    text = STATION.replace('"scripted"', '"scripted", model = "模型/a b.onnx"')
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    config = load(path)
    assert config.file.state_dir == tmp_path / "state"
    assert config.stations["a"].pipeline.model == tmp_path / "模型/a b.onnx"
    path.write_text(text, encoding="utf-16")
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        load(path)


@pytest.mark.parametrize("path", sorted(DEPLOY.rglob("*.toml")), ids=lambda path: path.name)
def test_the_examples_stay_on_loopback(path):
    file = read(path)
    assert all("127.0.0.1" in bind for bind in (file.events.bind, file.events.replay_bind, file.metrics.bind))


@given(st.text("abc @:/#?%&=!'\"", max_size=12))
def test_no_password_survives_redaction(noise):
    text = redact(f"cannot open 'rtsp://admin:{noise}XYZ{noise}@camera/live?channel=1&password=XYZ': refused")
    assert "XYZ" not in text and "@camera/live?channel=1" in text
