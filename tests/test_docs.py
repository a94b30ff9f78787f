"""The docs against the product."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from docs.generate import GENERATED
from tests.daemon.running import Daemon, station

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", GENERATED)
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == GENERATED[name](), "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_readmes_subscriber_runs_and_the_daemon_keeps_to_the_schema_and_the_metrics_table(tmp_path):
    script = re.search(r"```python\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    assert len(script.splitlines()) <= 10
    schema = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/events.schema.json").read_text()))
    daemon = Daemon(tmp_path, {"a": station(pipeline={"defect_every": 4, "at": {"1": "raise"}})})
    script = script.replace("tcp://127.0.0.1:5555", daemon.address)
    with daemon.plain_subscriber() as subscriber, daemon:
        with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE, text=True) as reader:
            assert "spot" in reader.stdout.readline()
            reader.terminate()
        unseen = {"result", "defect", "gap", "status", "heartbeat"}
        while unseen:
            schema.validate(event := json.loads(subscriber.recv_multipart()[1]))
            unseen.discard(event["type"])
        exported = set(re.findall(r"^# TYPE (inspectd_\w+)", daemon.get("/metrics"), re.M))
    assert not schema.is_valid(event | {"schema": "one"})
    assert exported <= set(re.findall(r"`(inspectd_\w+)", (ROOT / "docs/operations.md").read_text()))
