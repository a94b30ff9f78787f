"""Failures that a user can act on. Their message is shown alone, with no traceback."""


class InspectdError(Exception):
    """The message names the cause and, where there is one, the fix."""


class SettingsError(InspectdError):
    """A setting is unknown, missing or wrong."""


class SourceError(InspectdError):
    """A camera, stream or folder cannot be opened, or has gone away."""


class TriggerRefused(InspectdError):
    """The instrument was not fired, and will not be fired later."""


class DaemonUnreachable(InspectdError):
    """No daemon answered in time."""


class NotRunning(DaemonUnreachable):
    """There is no daemon to answer."""


class EventsLost(InspectdError):
    """Events that a subscriber asked for are no longer in the journal. It may go on with the rest."""
