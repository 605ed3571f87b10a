"""Read the JSON of a request, and write that of a response."""

import json
from collections.abc import Iterable
from typing import NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from wmo_agent.gateway.protocols import Response
from wmo_core import Json

Shape = TypeVar("Shape", bound=BaseModel)


class BadRequest(Exception):
    """The agent sent what the real API would refuse too. It is told so, with a 400."""


def decoded(body: str) -> object:
    """The JSON value in a body. Half an emoji becomes "?", since it could never be saved."""
    try:
        value = json.loads(body.removeprefix("\ufeff"), parse_constant=_refuse_constant)
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        return json.loads(text.encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is not JSON: {error}.") from None


def checked(shape: type[Shape], value: object) -> Shape:
    if not isinstance(value, dict):
        raise BadRequest("expected a JSON object.")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        # Where a field may have several types, the deepest fault is in the one that was meant.
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
        place = ".".join(str(step) for step in fault["loc"] if "[" not in str(step))
        raise BadRequest(f"{place}: {fault['msg']}.") from None


def json_response(value: object, status: int = 200) -> Response:
    return Response(status, "application/json", json.dumps(value))


def named_events(events: Iterable[Json]) -> Response:
    """A stream in which each event is named for its `type`."""
    blocks = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return Response(200, "text/event-stream", "".join(blocks))


def plain_events(events: Iterable[Json]) -> Response:
    """A stream of events without names, which ends in `[DONE]`."""
    blocks = [f"data: {json.dumps(event)}\n\n" for event in events]
    return Response(200, "text/event-stream", "".join(blocks) + "data: [DONE]\n\n")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
