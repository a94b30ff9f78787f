import os
import threading
import time
from pathlib import Path

import psutil
import pytest
import structlog
from hypothesis import settings

import inspectd.pipelines  # noqa: F401  (turns telemetry off before any test loads ONNX Runtime)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in a station and in the commands
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, for tests marked `realdata`."""
    return Path(os.environ["INSPECTD_DATA"]).resolve()


@pytest.fixture(autouse=True)
def fresh_logs():
    """A command that ran in this process has pointed the log at its own test's captured output."""
    structlog.reset_defaults()


@pytest.fixture(autouse=True)
def nothing_leaks():
    """Fails a test that leaves a thread or a process behind. An unclosed socket fails it as a warning."""

    def alive():
        children = [p for p in psutil.Process().children() if "resource_tracker" not in _command(p)]
        return {*threading.enumerate(), *children}

    before = alive()
    yield
    deadline = time.monotonic() + 3
    while (leaked := alive() - before) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not leaked


def _command(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""
