"""What a program needs to follow a daemon's events, and to trigger its stations."""

from inspectd.client.commands import reset, status, trigger
from inspectd.client.subscriber import Subscriber
from inspectd.errors import DaemonUnreachable, EventsLost, TriggerRefused

__all__ = ["DaemonUnreachable", "EventsLost", "Subscriber", "TriggerRefused", "reset", "status", "trigger"]
