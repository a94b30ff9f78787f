"""The console's process. It is given its socket, and ends when it is idle or the supervisor is gone."""

import logging
import os
import socket
import sys
import threading
from pathlib import Path

import msgspec
import structlog
import uvicorn

from inspectd.config import ConsoleSettings
from inspectd.daemon import logs
from inspectd.daemon.console.app import application

IDLE_S = 300
NICENESS = 5  # on a busy host, frames come first


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().error("console: " + record.getMessage().strip(), exc_info=record.exc_info)


def _end_with_supervisor() -> None:
    os.read(0, 1)
    os._exit(0)


def _end_when_idle(server: uvicorn.Server) -> None:
    served, state = 0, server.server_state
    while not threading.Event().wait(IDLE_S) and (served != state.total_requests or state.tasks):
        served = state.total_requests
    server.should_exit = True


def main() -> None:
    os.nice(NICENESS)
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    logs.configure(errors_only=True)
    logging.basicConfig(level=logging.ERROR, handlers=[_Log()])
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=ConsoleSettings)
    app = application(Path(sys.argv[2]), settings)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, server_header=False, lifespan="off", ws="none")
    )
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    threading.Thread(target=_end_when_idle, args=(server,), daemon=True).start()
    server.run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
