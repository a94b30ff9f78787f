"""The routes that show the stations as they run."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from inspectd import control
from inspectd.daemon.console import link
from inspectd.daemon.console.wire import answer, body, query


class _Asked(Struct, forbid_unknown_fields=True):
    after: str | None = None


class _Shown(Struct, forbid_unknown_fields=True):
    key: str


def routes(state_dir: Path) -> list[Route]:
    last: dict[str, control.Preview] = {}

    async def status(_: Request) -> Response:
        return answer(await link.ask(state_dir, control.StatusRequest()))

    async def preview(request: Request) -> Response:
        """A picture crosses the supervisor once, however many watch. A stopped station keeps its last."""
        station, asked = request.path_params["station"], query(request, _Asked)
        with suppress(link.Declined):
            known = last[station].key if station in last else None
            if isinstance(
                new := await link.ask(state_dir, control.PreviewRequest(station, known)), control.Preview
            ):
                last[station] = new
        if station not in last or last[station].key == asked.after:
            return Response(status_code=204)
        return answer(last[station])

    async def keep(request: Request) -> Response:
        shown = await body(request, _Shown)
        return answer(
            await link.ask(state_dir, control.KeepRequest(request.path_params["station"], shown.key))
        )

    return [
        Route("/api/status", status),
        Route("/api/stations/{station}/preview", preview),
        Route("/api/stations/{station}/keep", keep, methods=["POST"]),
    ]
