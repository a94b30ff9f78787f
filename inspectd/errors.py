"""Failures that a user can act on. Their message is shown alone, with no traceback."""


class InspectdError(Exception):
    """The message names the cause and, where there is one, the fix."""


class SettingsError(InspectdError):
    """A setting is unknown, missing or wrong."""


class SourceError(InspectdError):
    """A camera, stream or folder cannot be opened, or has gone away."""


class TriggerRefused(InspectdError):
    """The instrument was not fired, and will not be fired later."""
