"""Quotas, and what gives way as the disk fills: new evidence, then the reserve, then old evidence."""

import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import structlog

from inspectd.config import MB, StorageSettings
from inspectd.daemon.metrics import Metrics
from inspectd.daemon.storage.evidence import EvidenceStore
from inspectd.daemon.storage.folders import JOURNAL, RESERVE
from inspectd.daemon.storage.journal import Journal
from inspectd.errors import InspectdError

PRUNE_FOR_S = 0.05
JOURNAL_NEEDS = 2 * MB

log = structlog.get_logger()


class Storage:
    def __init__(self, state_dir: Path, settings: StorageSettings, metrics: Metrics) -> None:
        self.settings = settings
        self._state_dir = state_dir
        self._reserve = state_dir / RESERVE
        self._metrics = metrics
        self._ceiling: int | None = None
        self.evidence = EvidenceStore(state_dir)
        try:
            self.make_room()
            self.journal = Journal(state_dir / JOURNAL)
        except (sqlite3.Error, OSError) as error:
            raise InspectdError(f"cannot open the journal {state_dir / JOURNAL}: {error}") from None
        self.shed_evidence: str | None = None
        """Why stations are to write no evidence for now."""

    def tend(self) -> None:
        """Keep to the quotas, a little at a time, and take the reserve back when there is room."""
        free, reserve = self._free(), self.settings.reserve_mb * MB
        if free > 3 * reserve and not self._reserve.exists():
            self._take_reserve(reserve)
            free = self._free()
        full = free < 2 * reserve
        self.shed_evidence = "off" if not self.settings.evidence_mb else "disk_full" if full else None
        # Near a full disk, new evidence replaces old, but another program's files push none out.
        self._ceiling = (self._ceiling or self.evidence.bytes_used or None) if free < 8 * reserve else None
        self.prune()
        self._metrics.storage(self.journal.bytes_used, self.evidence.bytes_used, free, full)

    def prune(self) -> None:
        deadline = time.monotonic() + PRUNE_FOR_S
        quota = self.settings.evidence_mb * MB
        while quota and self.evidence.bytes_used > min(quota, self._ceiling or quota):
            self._delete_evidence()
            if time.monotonic() > deadline:
                break
        with suppress(sqlite3.Error):  # the next commit meets the same fault, and reports it
            while pruned := self.journal.prune(self.settings.journal_mb * MB):
                self._metrics.pruned(*pruned)
                if time.monotonic() > deadline:
                    break

    def make_room(self) -> bool:
        """On a full disk, free some space for the journal. False if nothing was given up."""
        if self._free() >= JOURNAL_NEEDS:
            return False
        if self._reserve.exists():
            log.error("the disk is full, and the journal is now using its reserve")
            self._reserve.unlink()
            return True
        before = self.evidence.bytes_used
        while before - self.evidence.bytes_used < JOURNAL_NEEDS and self._delete_evidence():
            pass
        if freed := before - self.evidence.bytes_used:
            log.error("the disk is full, and old evidence was deleted for the journal", bytes=freed)
        return freed > 0

    def _delete_evidence(self) -> bool:
        if deleted := self.evidence.delete_oldest():
            self._metrics.pruned("evidence", 1)
        return deleted

    def _free(self) -> int:
        return shutil.disk_usage(self._state_dir).free

    def _take_reserve(self, size: int) -> None:
        try:
            with self._reserve.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError:
            with suppress(OSError):
                self._reserve.unlink()
