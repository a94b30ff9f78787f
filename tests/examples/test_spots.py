import json
import tomllib
from pathlib import Path

import numpy as np
from PIL import Image

from tests.daemon.running import inspectd

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/inspectd-spots"


def test_a_pipeline_from_another_package_inspects_files(tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    (installed := tmp_path / "inspectd_spots-0.1.0.dist-info").mkdir()
    (installed / "METADATA").write_text(f"Name: {project['name']}\n")
    ((group, entries),) = project["entry-points"].items()
    (installed / "entry_points.txt").write_text(f"[{group}]\nspots = {entries['spots']}\n")

    (sheets := tmp_path / "sheets").mkdir()
    for name, sheet, spot in (("1", 200, 130), ("2", 200, 180), ("3", 5, 5)):
        pixels = np.full((40, 60), sheet, np.uint8)
        pixels[10:13, 20:24] = spot
        Image.fromarray(pixels).save(sheets / f"{name}.png")
    path = {"PYTHONPATH": f"{tmp_path}:{EXAMPLE}", "PYTHONDONTWRITEBYTECODE": "1"}
    done = inspectd("inspect", "spots", sheets, "--set", "darker_by=0.3", "--json", env=path)
    results = [event for event in map(json.loads, done.stdout.splitlines()) if event["type"] == "result"]
    assert [result["verdict"] for result in results] == ["fail", "pass", "not_inspectable"], done.stderr
    assert [(f["box"], f["measures"]) for f in results[0]["findings"]] == [([20, 10, 4, 3], {"area_px": 12})]


def test_the_manual_shows_the_whole_example_in_thirty_lines():
    code = (EXAMPLE / "inspectd_spots.py").read_text()
    assert len(code.splitlines()) <= 30
    assert code in (ROOT / "docs/onnx.md").read_text()
