"""An HTTP exchange as plain data, and the two things that a gateway answers it from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wmo_core import ChatReply, ChatRequest, Json, Observation


@dataclass(frozen=True)
class Request:
    """`path` may end in a query. The names of `headers` are in lower case."""

    method: str
    path: str
    headers: Mapping[str, str]
    body: str


@dataclass(frozen=True)
class Response:
    """A stream of events is one `body` too, since its reply is whole before it begins."""

    status: int
    content_type: str
    body: str


AskModel = Callable[[str, ChatRequest], ChatReply]
"""Puts a request to the `PROVIDER:MODEL` that the agent asked for, or to one in its place."""

CallTool = Callable[[str, Json], Observation]


class UnsupportedRequest(Exception):
    """The agent asked for what wmo cannot stand in for. The message names it, and the fix."""
