"""The web application: the guard, the routes, the page, and which status each error gets."""

import sqlite3
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from inspectd.config import ConsoleSettings
from inspectd.daemon.console import live
from inspectd.daemon.console.amendment import Refused
from inspectd.daemon.console.guard import SESSION, Guard, Token
from inspectd.daemon.console.link import Declined
from inspectd.daemon.console.records import Records
from inspectd.daemon.console.shelf import Missing
from inspectd.daemon.console.wire import answer, body
from inspectd.errors import InspectdError

SESSION_S = 400 * 86400  # the longest that browsers allow; a wall screen has no keyboard
STATUSES: dict[type[Exception], int] = {
    **dict.fromkeys((Refused, msgspec.DecodeError, UnicodeError, OverflowError, ClientDisconnect), 400),
    Missing: 404,
    Declined: 409,
    **dict.fromkeys((InspectdError, sqlite3.Error, OSError), 503),
}


class _Offer(msgspec.Struct):
    token: str


def application(state_dir: Path, settings: ConsoleSettings) -> ASGIApp:
    token = Token(settings.token)

    async def session(request: Request) -> Response:
        if request.method != "POST":
            return answer({"admitted": token.admits(request)})
        admitted = token.matches((await body(request, _Offer)).token.strip())
        response = answer({"admitted": admitted})
        if admitted:
            secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(
                token.cookie_name, token.cookie, SESSION_S, secure=secure, httponly=True, samesite="strict"
            )
        return response

    routes = [
        Route(SESSION, session, methods=["GET", "POST"]),
        *live.routes(state_dir),
        *Records(state_dir).routes(),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    handlers = dict.fromkeys([*STATUSES, HTTPException], _explain)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), settings)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return answer({"error": error.detail}, error.status_code)
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    return answer({"error": str(error)}, status)
