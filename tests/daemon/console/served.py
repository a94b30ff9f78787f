"""The real daemon with its console on, and a plain HTTP client for it."""

import http.client
import json
from contextlib import closing
from types import SimpleNamespace

import psutil

from tests.daemon.running import Daemon, free_ports


class Served(Daemon):
    def __init__(self, folder, stations, console=None, **tables):
        self.bind = f"127.0.0.1:{free_ports(1)[0]}"
        super().__init__(folder, stations, console={"bind": self.bind} | (console or {}), **tables)

    def ask(self, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(self.bind, timeout=30)) as link:
            sent = {"Content-Type": "application/json"} | (headers or {})
            data = body if isinstance(body, bytes | None) else json.dumps(body)
            link.request("GET" if body is None else "POST", path, data, sent)
            response = link.getresponse()
            return SimpleNamespace(status=response.status, headers=response.headers, data=response.read())

    def api(self, path, body=None):
        response = self.ask(f"/api/{path}", body)
        assert response.status in (200, 204), response
        return json.loads(response.data or "null")

    def console_process(self):
        children = psutil.Process(self.process.pid).children()
        return next((child for child in children if "inspectd.daemon.console" in child.cmdline()), None)
