"""The deployment's files, judged by the programs that read them."""

import json
import math
import re
import subprocess
import urllib.error
import urllib.parse
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.daemon.running import INSPECTD, LOOPBACK, free_ports, until

pytestmark = pytest.mark.servers
DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/inspectd.json").read_text())


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "inspectd.service"
    text = (DEPLOY / "systemd/inspectd.service").read_text()
    unit.write_text(text.replace("/opt/inspectd/bin/inspectd", str(INSPECTD)))
    assert "inspectd.service" not in run("systemd-analyze", "verify", unit)
    assert "OK" in run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_alert_rules_fire_when_they_should():
    assert "SUCCESS" in run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", Path(__file__).with_name("rules.test.yml"))


def test_grafanas_own_models_know_every_key_of_the_dashboard():
    from grafana_foundation_sdk.cog.encoder import JSONEncoder
    from grafana_foundation_sdk.cog.plugins import register_default_plugins
    from grafana_foundation_sdk.models.dashboard import Dashboard

    def within(ours, theirs):
        if isinstance(ours, dict):
            return all(within(value, theirs.get(key)) for key, value in ours.items())
        if isinstance(ours, list):
            return all(within(*pair) for pair in zip(ours, theirs, strict=True))
        assert ours == theirs
        return True

    register_default_plugins()
    assert within(DASHBOARD, json.loads(JSONEncoder().encode(Dashboard.from_json(DASHBOARD))))


def test_prometheus_scrapes_the_demo_and_every_panel_has_data(tmp_path):
    (port,) = free_ports(1)

    def query(expression):
        for variable, value in (("$station", "rail"), ("$__rate_interval", "10s"), ("$__range", "1m")):
            expression = expression.replace(variable, value)
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with suppress(urllib.error.URLError), LOOPBACK.open(url, timeout=10) as response:
            values = [float(series["value"][1]) for series in json.load(response)["data"]["result"]]
            return any(map(math.isfinite, values))

    with running(INSPECTD, "demo", stdout=subprocess.PIPE) as demo:
        target = next(found[1] for line in demo.stdout if (found := re.search("http://(.*)/metrics", line)))
        config = (DEPLOY / "prometheus/prometheus.yml").read_text()
        config = config.replace("127.0.0.1:9477", target).replace("5s", "1s")
        rules = DEPLOY / "prometheus/inspectd.rules.yml"
        (tmp_path / "prometheus.yml").write_text(config.replace(rules.name, str(rules)))
        options = f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"
        with running("prometheus", *options, f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"):
            for panel in DASHBOARD["panels"]:
                for expression in (target["expr"] for target in panel["targets"]):
                    assert until(lambda expression=expression: query(expression), 60), panel["title"]
            for metric in set(re.findall(r"inspectd_\w+", rules.read_text())):
                assert query(metric), f"the rules use {metric}, which the daemon does not export"
        demo.terminate()
        demo.communicate()
        assert demo.returncode == 0
