import os
import subprocess
import sys
from contextlib import closing

import pytest

from inspectd.config import StorageSettings
from inspectd.daemon.metrics import Metrics
from inspectd.daemon.storage.folders import staging_folder
from inspectd.daemon.storage.space import Storage
from tests.daemon.samples import defect
from tests.daemon.storage import small_disk


def keep(storage, state_dir, age):
    staged = staging_folder(state_dir, "a") / "new"
    staged.mkdir(parents=True)
    (staged / "raw.tiff").write_bytes(bytes(300_000))
    os.utime(staged, (age, age))
    event = defect(raw="new/raw.tiff")
    assert storage.evidence.adopt([event])
    storage.prune()
    return state_dir / event.evidence["raw"]


def test_evidence_keeps_to_its_quota_oldest_first_over_restarts_and_clock_steps(tmp_path):
    files, metrics = [], Metrics()
    (audit := tmp_path / "evidence/2026-12-audit").mkdir(parents=True)
    for _ in range(2):
        storage = Storage(tmp_path, StorageSettings(evidence_mb=1, reserve_mb=1), metrics)
        with closing(storage.journal):
            files += [keep(storage, tmp_path, age=10**9 - len(files) - n) for n in range(4)]
    assert [file.exists() for file in files] == [False] * 5 + [True] * 3
    assert audit.exists()
    assert metrics.registry.get_sample_value("inspectd_pruned_total", {"kind": "evidence"}) == 5


@pytest.mark.parametrize("filled_by", ["another_program", "the_daemon"])
def test_a_full_disk_costs_evidence_first_and_the_line_recovers(tmp_path, filled_by):
    if not small_disk.available():
        pytest.skip("this host allows no user namespaces, so no small disk can be mounted")
    command = [
        *small_disk.UNSHARE,
        sys.executable,
        "-m",
        "tests.daemon.storage.full_disk",
        filled_by,
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout + done.stderr
