"""Serves `/metrics` and `/healthz`, in threads, so that both answer while the supervisor is busy."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from inspectd.config import MetricsSettings, host_and_port
from inspectd.control import DaemonStatus
from inspectd.errors import InspectdError
from inspectd.events import encode


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object, **__: object) -> None:
        """A line for each scrape would drown the log."""


@contextmanager
def serve(
    settings: MetricsSettings, registry: CollectorRegistry, status: Callable[[], DaemonStatus]
) -> Iterator[None]:
    metrics = make_wsgi_app(registry)

    def route(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return list(metrics(request, respond))
        if request["PATH_INFO"] == "/healthz":
            now = status()
            respond(
                "200 OK" if now.healthy else "503 Service Unavailable", [("Content-Type", "application/json")]
            )
            return [encode(now)]
        respond("404 Not Found", [("Content-Type", "text/plain")])
        return [b"Try /metrics or /healthz.\n"]

    host, port = host_and_port(settings.bind)

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object, **__: object) -> None:
            """A scraper that hangs up or says nothing is not the daemon's fault."""

    try:
        server = Server((host, port), _Handler)
    except OSError as error:
        raise InspectdError(f"metrics.bind: cannot bind {settings.bind}: {error.strerror}") from None
    server.set_app(route)
    thread = threading.Thread(target=server.serve_forever, args=(0.25,), name="metrics")
    thread.start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
