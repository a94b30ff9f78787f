import base64
import json
import socket

import cv2
import numpy as np
import psutil
import pytest

from inspectd import dataset
from inspectd.config import from_table
from inspectd.errors import SettingsError
from tests.daemon.console.served import Served
from tests.daemon.running import inspectd, station, until

TOKEN = "0123456789abcdef"


def test_a_frame_goes_from_the_live_view_through_a_review_into_a_data_set(tmp_path):
    stations = {"a": station({"fps": 50, "side": 64}, {"defect_every": 2})}
    with Served(tmp_path, stations, storage={"evidence_mb": 4}) as daemon:
        daemon.await_events("defect")
        assert daemon.console_process() is None
        preview = until(lambda: daemon.api("stations/a/preview"))
        assert cv2.imdecode(np.frombuffer(base64.b64decode(preview["jpeg"]), np.uint8), 0).shape == (64, 64)
        daemon.await_events("result", 3, after=daemon.status().seq)
        name = daemon.api("stations/a/keep", {"key": preview["key"]})["name"]
        missed = {"box": [20, 20, 9, 9], "decision": "missed", "label": "pit"}
        daemon.api(f"frames/{name}/review", {"calls": [missed], "others": "rejected", "complete": True})
        assert daemon.ask("/api/stations/a/keep", {"key": "1-999999"}).status == 409
        cached = daemon.ask(picture := f"/api/frames/{name}/picture").headers
        assert "no-cache" in cached["Cache-Control"]
        assert daemon.ask(picture, headers={"If-None-Match": cached["ETag"]}).status == 304

        first = daemon.console_process()
        first.kill()
        until(lambda: not first.is_running())
        assert daemon.api(f"frames/{name}")["review"] == "complete"
        later = daemon.await_events("defect", after=daemon.status().seq + 4)[0]
        until(lambda: not (daemon.state / later["evidence"]["raw"]).exists())
        second = daemon.console_process()
    until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)

    done = inspectd("export", tmp_path / "set", "--config", daemon.config)
    assert "1 pit" in done.stdout, done
    (sample,) = dataset.read(tmp_path / "set")
    assert int.from_bytes(sample.frame().pixels[0, :4].tobytes(), "little") == preview["frame"]["id"]


def test_a_file_source_keeps_every_nth_frame_and_loses_none_to_a_slow_disk(tmp_path):
    source = {"live": False, "fps": 1e6, "count": 60}
    stations = {
        "all": station(source, {"evidence_seconds": 0.005}, keep_every=1),
        "some": station(source, keep_every=25),
    }
    with Served(tmp_path, stations) as daemon:
        assert daemon.wait() == 0
    sheets = [
        json.loads(path.read_text()) for path in sorted(daemon.state.glob("evidence/kept/*/frame.json"))
    ]
    kept = {name: [sheet["frame"]["id"] for sheet in sheets if sheet["station"] == name] for name in stations}
    assert kept == {"all": list(range(60)), "some": [0, 25, 50]}


def test_without_a_token_only_this_host_and_this_page_are_served(tmp_path):
    with Served(tmp_path, {"a": station({"triggered": True})}) as daemon:
        for headers, status in [
            ({"Host": "localhost:9", "Origin": "http://localhost:9", "Sec-Fetch-Site": "same-origin"}, 200),
            ({"Host": "[::1]:9"}, 200),
            ({"Host": "rebound.example"}, 403),
            ({"Host": "127.0.0.1.example"}, 403),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
        ]:
            response = daemon.ask("/api/status", headers=headers)
            assert response.status == status, headers
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert "Access-Control-Allow-Origin" not in response.headers
        review = "/api/defects/1/review"
        assert daemon.ask(review, {"decision": "rejected"}, {"Content-Type": "text/plain"}).status == 415

        for path, body, status, message in [
            ("/api/defects?review=good", None, 400, "review"),
            ("/api/defects?since=2027-01-01T00:00:00", None, 400, "timezone"),
            ("/api/defects?staton=a", None, 400, "staton"),
            ("/api/defects/" + "9" * 30, None, 404, "no defect"),
            ("/api/map?station=a&from_m=2&to_m=1", None, 400, "less than"),
            ("/api/map?station=a&from_m=nan", None, 400, "from_m"),
            ("/api/frames/../files/journal.sqlite", None, 404, "no frame"),
            ("/api/frames/000000001-%00-1-1", None, 404, "no frame"),
            (review, b"{", 400, "truncated"),
            (review, b" " * (2**20 + 1), 413, "1 MB"),
            ("/api/stations/b/keep", {"key": "1-1"}, 409, "no station"),
            ("/api/stations/a/trigger", {}, 405, "Not Allowed"),
        ]:
            response = daemon.ask(path, body)
            assert (response.status, message in json.loads(response.data)["error"]) == (status, True), (
                response
            )
        assert daemon.api("stations/a/preview") is None
        assert daemon.stop() == 0
    assert daemon.events("result") == []
    assert [entry for entry in daemon.logs() if entry["level"] == "error"] == []


def test_a_token_opens_it_by_header_or_by_cookie(tmp_path):
    console = {"token": TOKEN, "hosts": ["Line.example"]}
    with Served(tmp_path, {"a": station({"triggered": True})}, console) as daemon:
        assert "Set-Cookie" not in daemon.ask("/api/session", {"token": "wröng"}).headers
        cookie = daemon.ask("/api/session", {"token": TOKEN}).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            ({"Cookie": cookie.partition(";")[0]}, 200),
            (bearer | {"Host": "line.example:8477"}, 200),
            (bearer | {"Host": "192.0.2.7:8477"}, 200),
            (bearer | {"Host": "rebound.example"}, 403),
        ]:
            assert daemon.ask("/api/defects.csv", headers=headers).status == status, headers
        assert TOKEN not in daemon.log_file.read_text() + " ".join(daemon.console_process().cmdline())


@pytest.mark.parametrize(
    "console",
    [{"bind": "0.0.0.0:8477"}, {"bind": "[::]:8477"}, {"hosts": ["proxy"]}, {"token": "short"}],
)
def test_a_console_that_others_can_reach_needs_a_real_token(tmp_path, console):
    with pytest.raises(SettingsError, match=r"console.*token"):
        from_table({"console": console}, tmp_path)


def test_a_port_that_is_taken_stops_the_start_and_is_named(tmp_path):
    daemon = Served(tmp_path, {"a": station()})
    with socket.create_server(("127.0.0.1", int(daemon.bind.partition(":")[2]))), daemon:
        assert daemon.wait() == 1
    assert f"console.bind: cannot bind {daemon.bind}" in daemon.logs()[-1]["event"]
