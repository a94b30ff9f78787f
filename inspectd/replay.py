"""The messages by which a subscriber asks for the events that it missed."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_REQUEST_BYTES = 16384


class ReplayRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """Asks for the events past `after` whose topics start with one of `topics`. Null asks for none."""

    after: Annotated[int, Meta(ge=0, le=2**53)] | None
    topics: list[str] = []


class ReplayPage(Struct, kw_only=True, tag="page"):
    """The first part of a reply. Each further part is an event, with `after` < `seq` <= `through`."""

    journal: str
    after: int | None
    through: int
    topics: dict[str, int]


class ReplayRefusal(Struct, tag="refusal"):
    """The reply to a request that cannot be served."""

    reason: str
