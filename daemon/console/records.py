"""The routes of defects, frames and their reviews."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from inspectd import control
from inspectd.daemon.console import link, listing, pictures, track
from inspectd.daemon.console.amendment import Amendment, Verdict
from inspectd.daemon.console.desk import Desk, FrameFilter
from inspectd.daemon.console.shelf import Missing, Shelf
from inspectd.daemon.console.wire import answer, body, query
from inspectd.daemon.storage.sheet import RAW

T = TypeVar("T")


class _Look(Struct, forbid_unknown_fields=True):
    longest: Annotated[int, Meta(ge=16, le=2**14)] | None = None
    raw: bool = False


class _Box(Struct, forbid_unknown_fields=True):
    x: int
    y: int
    width: int
    height: int


class Records:
    """The desk is opened at its first use, so the live view works even where the reviews cannot be read."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._shelf = Shelf(state_dir)
        self._turns = ThreadPoolExecutor(1, "desk")
        self._painter = ThreadPoolExecutor(1, "pictures")

    def routes(self) -> list[Route]:
        return [
            Route("/api/summary", self._summary),
            Route("/api/defects", self._defects),
            Route("/api/defects.csv", self._table),
            Route("/api/defects/{seq:int}", self._defect),
            Route("/api/defects/{seq:int}/review", self._review_defect, methods=["POST"]),
            Route("/api/map", self._map),
            Route("/api/stations/{station}/labels", self._labels),
            Route("/api/frames", self._frames),
            Route("/api/frames/{name}", self._frame),
            Route("/api/frames/{name}/review", self._review_frame, methods=["POST"]),
            Route("/api/frames/{name}/picture", self._picture),
            Route("/api/frames/{name}/thumbnail", self._thumbnail),
            Route("/api/frames/{name}/files/{file}", self._file),
        ]

    @functools.cached_property
    def _desk(self) -> Desk:
        folder = self._state_dir
        return Desk(folder, lambda name: asyncio.run(link.ask(folder, control.ProtectRequest(name))))

    async def _do(self, job: Callable[[Desk], T]) -> T:
        return await asyncio.wrap_future(self._turns.submit(lambda: job(self._desk)))

    async def _answer(self, job: Callable[..., object], *arguments: object) -> Response:
        return answer(await self._do(lambda desk: job(desk, *arguments)))

    async def _summary(self, _: Request) -> Response:
        return await self._answer(Desk.summary)

    async def _defects(self, request: Request) -> Response:
        return await self._answer(Desk.defects, query(request, listing.Filter))

    async def _defect(self, request: Request) -> Response:
        return await self._answer(Desk.defect, request.path_params["seq"])

    async def _review_defect(self, request: Request) -> Response:
        return await self._answer(
            Desk.review_defect, request.path_params["seq"], await body(request, Verdict)
        )

    async def _map(self, request: Request) -> Response:
        return await self._answer(Desk.chart, query(request, track.Window))

    async def _labels(self, request: Request) -> Response:
        return await self._answer(Desk.labels, request.path_params["station"])

    async def _frames(self, request: Request) -> Response:
        return await self._answer(Desk.frames, query(request, FrameFilter))

    async def _frame(self, request: Request) -> Response:
        return await self._answer(Desk.frame, request.path_params["name"])

    async def _review_frame(self, request: Request) -> Response:
        return await self._answer(
            Desk.review_frame, request.path_params["name"], await body(request, Amendment)
        )

    async def _table(self, request: Request) -> Response:
        wanted = query(request, listing.Filter)
        while (await self._do(Desk.catch_up))["unindexed"]:
            if not await self._do(lambda desk: desk.index.has_room()):
                raise link.Declined(
                    "the disk is too full to index the newest events, so the list would be short"
                )
        pieces = await self._do(lambda desk: listing.table(desk.index, desk.reviews, wanted))

        async def stream() -> AsyncIterator[bytes]:
            while (piece := await self._do(lambda _: next(pieces, None))) is not None:
                yield piece

        headers = {"Content-Disposition": 'attachment; filename="defects.csv"', "Cache-Control": "no-store"}
        return StreamingResponse(stream(), headers=headers, media_type="text/csv")

    async def _picture(self, request: Request) -> Response:
        return await self._paint(request, pictures.render, query(request, _Look))

    async def _thumbnail(self, request: Request) -> Response:
        return await self._paint(request, pictures.thumbnail, query(request, _Box))

    async def _paint(self, request: Request, draw: Callable[..., tuple[bytes, str]], how: Struct) -> Response:
        folder = self._shelf.require(request.path_params["name"])
        # A new state folder starts with the same names, so a browser must ask before it shows an old picture.
        headers = {"ETag": f'"{(folder / RAW).stat().st_mtime_ns}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        picture, kind = await asyncio.wrap_future(self._painter.submit(draw, folder, **asdict(how)))
        return Response(picture, headers=headers, media_type=kind)

    async def _file(self, request: Request) -> Response:
        folder, name = self._shelf.require(request.path_params["name"]), request.path_params["file"]
        for path in folder.iterdir():
            if path.name == name:
                return FileResponse(path)
        raise Missing(f"the frame has no file `{name}`")
