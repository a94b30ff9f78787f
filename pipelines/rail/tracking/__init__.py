"""Follows a run: each defect once and with its place, and the stretches that were not inspected."""

from inspectd.pipelines.rail.tracking.tracker import RailTracker

__all__ = ["RailTracker"]
