"""The package as users install it, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.installs, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_runs_from_a_wheel_and_from_a_git_url_on_few_packages_and_no_torch(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)  # by way of the sdist
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, inspectd = (tmp_path / "venv/bin" / name for name in ("pip", "inspectd"))
    for source in (*tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"):
        run(pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source, cwd=tmp_path)
        packages = {
            package["name"] for package in json.loads(run(pip, "list", "--format=json", cwd=tmp_path))
        }
        assert len(packages) < 40 and "torch" not in packages
        shown = run(inspectd, "demo", "--seconds", "15", cwd=tmp_path)
        assert "rail  defect" in shown and " down " not in shown
        run(pip, "uninstall", "--yes", "inspectd", cwd=tmp_path)
