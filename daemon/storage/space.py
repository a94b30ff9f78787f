"""Quotas, and what gives way as the disk fills: new evidence, the reserve, old results, old evidence."""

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
from inspectd.daemon.storage.folders import EVIDENCE, HISTORIES, JOURNAL, RESERVE
from inspectd.daemon.storage.journal import KINDS, RESULTS, Journal
from inspectd.errors import InspectdError

PRUNE_FOR_S = 0.05
JOURNAL_NEEDS = 2 * MB

log = structlog.get_logger()


class Storage:
    def __init__(self, state_dir: Path, settings: StorageSettings, metrics: Metrics) -> None:
        self.settings = settings
        self.shed_evidence: str | None = None
        """Why stations are to write no evidence for now."""
        self.trouble: str | None = None
        self._state_dir = state_dir
        self._reserve = state_dir / RESERVE
        self._metrics = metrics
        self._evidence_ceiling: int | None = None
        self._journal_ceiling: int | None = None
        try:
            self.make_room(at_start=True)
            for folder in (EVIDENCE, HISTORIES):
                (state_dir / folder).mkdir(exist_ok=True)
            self.evidence = EvidenceStore(state_dir)
            self._one_disk = (state_dir / EVIDENCE).stat().st_dev == state_dir.stat().st_dev
            self.journal = Journal(state_dir / JOURNAL)
        except (sqlite3.Error, OSError) as error:
            raise InspectdError(f"cannot open the journal {state_dir / JOURNAL}: {error}") from None

    def tend(self) -> None:
        """Look at the disk, keep to the quotas a little at a time, and take the reserve back."""
        try:
            self._survey()
        except (sqlite3.Error, OSError) as error:
            self.trouble = f"the state folder cannot be read: {error}"
        self.prune()

    def prune(self) -> None:
        deadline = time.monotonic() + PRUNE_FOR_S
        quota = self.settings.evidence_mb * MB
        quota = min(quota, self._evidence_ceiling or quota)
        while quota and self.evidence.bytes_used > quota and self.evidence.count > 1:
            self._delete_evidence()
            if time.monotonic() > deadline:
                break
        for size, kinds in ((self.settings.journal_mb * MB, KINDS), (self._journal_ceiling, RESULTS)):
            with suppress(sqlite3.Error):  # the next commit meets the same fault, and reports it
                while size and (pruned := self.journal.prune(size, kinds)):
                    self._metrics.pruned(*pruned)
                    if time.monotonic() > deadline:
                        break

    def make_room(self, *, at_start: bool = False) -> bool:
        """On a full disk, free some space for the journal. False if nothing was given up."""
        try:
            if shutil.disk_usage(self._state_dir).free >= JOURNAL_NEEDS:
                return False
            self._reserve.unlink()
        except FileNotFoundError:
            return not at_start and self._state_dir.exists() and self._give_up_evidence()
        except OSError:
            return False
        log.error("the disk is full, and the journal is now using its reserve")
        return True

    def _survey(self) -> None:
        reserve = self.settings.reserve_mb * MB
        if shutil.disk_usage(self._state_dir).free > 3 * reserve and not self._reserve.exists():
            self._take_reserve(reserve)
        free, used = shutil.disk_usage(self._state_dir).free, self.journal.bytes_used
        (self._state_dir / EVIDENCE).mkdir(exist_ok=True)  # it may have been cleared out by hand
        evidence_free = shutil.disk_usage(self._state_dir / EVIDENCE).free
        full = evidence_free < 2 * reserve
        self.shed_evidence = "off" if not self.settings.evidence_mb else "disk_full" if full else None

        # Each ceiling is the size at which the store met the shortage. New then replaces old, so
        # another program's files push nothing out until the journal itself has no room.
        if evidence_free > 5 * reserve:
            self._evidence_ceiling = None
        elif evidence_free < 4 * reserve:
            self._evidence_ceiling = self._evidence_ceiling or max(self.evidence.bytes_used, reserve)
        if free > 2 * reserve:
            self._journal_ceiling = None
        elif free < reserve / 2 and used > reserve / 2 and not self._reserve.exists():
            self._journal_ceiling = self._journal_ceiling or used - reserve // 8

        troubles = {
            "defects are reported without evidence": full,
            "old results are deleted to make room for new ones": self._journal_ceiling,
        }
        what = " and ".join(text for text, holds in troubles.items() if holds)
        self.trouble = f"the disk is nearly full, so {what}" if what else None
        evidence = self.evidence.bytes_used + self.evidence.bytes_reviewed
        self._metrics.storage(used, evidence, min(free, evidence_free), bool(what))

    def _give_up_evidence(self) -> bool:
        before = self.evidence.bytes_used
        while self._one_disk and self.evidence.count and before - self.evidence.bytes_used < JOURNAL_NEEDS:
            self._delete_evidence()
        if freed := before - self.evidence.bytes_used:
            log.error("the disk is full, and old evidence was deleted for the journal", bytes=freed)
        return freed > 0

    def _delete_evidence(self) -> None:
        self.evidence.delete_oldest()
        self._metrics.pruned("evidence", 1)

    def _take_reserve(self, size: int) -> None:
        try:
            with self._reserve.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError:
            self._reserve.unlink(missing_ok=True)
