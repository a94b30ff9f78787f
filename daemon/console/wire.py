"""Typed requests and JSON answers."""

from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from inspectd.config import MB
from inspectd.events import encode

T = TypeVar("T")


def query(request: Request, kind: type[T]) -> T:
    given = {name: value for name, value in request.query_params.items() if value}
    return msgspec.convert(given, kind, strict=False)


async def body(request: Request, kind: type[T]) -> T:
    data = bytearray()
    async for piece in request.stream():
        data += piece
        if len(data) > MB:
            raise HTTPException(413, "a request may take 1 MB")
    return msgspec.json.decode(data, type=kind)


def answer(content: object, status: int = 200) -> Response:
    return Response(encode(content), status, {"Cache-Control": "no-store"}, "application/json")
