"""The wall clock, which labels events and decides nothing: order comes from `seq`."""

from datetime import UTC, datetime


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
