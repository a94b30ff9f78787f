"""Log set-up, and the one way that text from outside is made fit for logs and events."""

import logging
import re
import sys

import structlog
from structlog.typing import EventDict, Processor

from inspectd.errors import InspectdError

_USER_PASSWORD = re.compile(r"(://[^\s:/]*):.*@")
_QUERY_PASSWORD = re.compile(r"([?&;_/](?:password|passwd|pass|pwd|token|secret|key|auth)=)[^\s&]+", re.I)


def redact(text: str) -> str:
    """`text` without the passwords in its URLs, and without lone surrogates, which JSON cannot hold."""
    text = _QUERY_PASSWORD.sub(r"\1***", _USER_PASSWORD.sub(r"\1:***@", text))
    return text.encode(errors="backslashreplace").decode()


def describe(error: BaseException) -> str:
    return redact(str(error) if isinstance(error, InspectdError) else f"{type(error).__name__}: {error}")


def configure(*, errors_only: bool = False) -> None:
    """Readable lines on a terminal, and JSON anywhere else."""
    stream = sys.stderr
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if stream.isatty()
        else structlog.processors.JSONRenderer(ensure_ascii=False)
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            _redact_values,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR if errors_only else logging.INFO),
        logger_factory=lambda *_: _Writer(stream),
    )


def _redact_values(_logger: object, _level: str, entry: EventDict) -> EventDict:
    return {key: redact(v) if isinstance(v, str) else v for key, v in entry.items() if v is not None}


class _Writer(structlog.WriteLogger):
    """A log file on the disk that has just filled up must not take the daemon down."""

    def msg(self, message: str) -> None:
        try:
            super().msg(message)
        except OSError:
            return

    info = warning = error = exception = critical = msg
