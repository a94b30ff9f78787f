"""Who may ask: the checks of Host, Origin and token, and the headers that every answer carries."""

import hmac
import ipaddress
import socket

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspectd.config import ConsoleSettings, is_loopback

SESSION = "/api/session"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


class Token:
    def __init__(self, token: str | None) -> None:
        self._token = token
        # A browser sends a cookie to every port of a host, so each console names its own after its value.
        digest = hmac.digest((token or "").encode(), b"session", "sha256").hex()
        self.cookie_name, self.cookie = f"inspectd-{digest[:8]}", digest[8:]

    def matches(self, offered: str) -> bool:
        return self._token is None or hmac.compare_digest(offered.encode(), self._token.encode())

    def admits(self, request: Request) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookie = request.cookies.get(self.cookie_name, "")
        return self.matches(bearer) or hmac.compare_digest(cookie.encode(), self.cookie.encode())


class Guard:
    def __init__(self, app: ASGIApp, settings: ConsoleSettings) -> None:
        self._app = app
        self._token = Token(settings.token)
        self._remote = settings.token is not None
        own = [socket.gethostname(), settings.bind.rpartition(":")[0], *settings.hosts]
        self._names = {name.lower() for name in own}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope))
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 403, f"this console does not answer to `{host}`; see `console.hosts`"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "other sites may not use this console"
        if not path.startswith("/api/"):
            return None  # the page itself holds no data, and any site may link to it
        if headers.get("sec-fetch-site") not in (None, "same-origin", "none"):
            return 403, "other sites may not use this console"
        if path != SESSION and not self._token.admits(request):
            return 401, "expected the header `Authorization: Bearer TOKEN`"
        # No form can send this type, and a script of another site would have to ask first.
        if request.method == "POST" and not headers.get("content-type", "").startswith("application/json"):
            return 415, "expected the header `Content-Type: application/json`"
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this address, but cannot have an address as its name."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._remote or is_loopback(name):
            return is_loopback(name)
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            return name in self._names
