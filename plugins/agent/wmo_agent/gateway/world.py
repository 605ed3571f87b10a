"""The world over plain HTTP: list its tools, and call one."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from wmo_agent.gateway.exchange import BadRequest, checked, decoded, json_response
from wmo_agent.gateway.protocols import CallTool, Response
from wmo_core import Json, ToolSpec

USAGE = 'Send {"name": "TOOL", "arguments": {...}}.'


class _Call(BaseModel):
    # A misspelt "arguments" would otherwise be a call without any.
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1)
    arguments: Json | None = None


def answer(
    method: str, path: str, body: str, tools: Sequence[ToolSpec], call: CallTool
) -> Response:
    """`path` is what follows the world's address."""
    if (method, path) == ("GET", "tools"):
        shown = {"name", "description", "parameters"}
        return json_response({"tools": [tool.model_dump(include=shown) for tool in tools]})
    if (method, path) == ("POST", "call"):
        return _call(body, call)
    status = 405 if path in ("tools", "call") else 404
    return json_response({"error": "the world answers GET /tools and POST /call."}, status)


def _call(body: str, call: CallTool) -> Response:
    try:
        asked = checked(_Call, decoded(body))
    except BadRequest as error:
        return json_response({"error": f"{error} {USAGE}"}, 400)
    observation = call(asked.name, asked.arguments or {})
    return json_response({"content": observation.content, "is_error": observation.is_error})
