"""Inspects files with no daemon and no state, through the same code as a station."""

from inspectd.daemon.offline.batch import Batch

__all__ = ["Batch"]
