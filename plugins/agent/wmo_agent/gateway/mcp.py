"""The world as an MCP server: streamable HTTP, with JSON responses and no sessions."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field, StrictInt, StrictStr

from wmo_agent.gateway.exchange import BadRequest, checked, decoded, json_response
from wmo_agent.gateway.protocols import CallTool, Response
from wmo_core import Json, ToolSpec

# Clients of these versions begin with `initialize`. Later ones name their version in each request.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
SERVER = {"name": "wmo", "version": "1"}
CAPABILITIES: Json = {"tools": {}}
PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602


class _Message(BaseModel):
    """A request, or else a notification or a response, which get no answer."""

    jsonrpc: Literal["2.0"]
    id: StrictInt | StrictStr | None = None
    method: str | None = None
    params: Json | None = None


class _Call(BaseModel):
    name: str = Field(min_length=1)
    arguments: Json | None = None


def answer(method: str, body: str, tools: Sequence[ToolSpec], call: CallTool) -> Response:
    if method != "POST":  # there is no stream to listen to, and no session to end
        return json_response(_error(None, INVALID_REQUEST, "this server takes only POST."), 405)
    try:
        sent = decoded(body)
    except BadRequest as error:
        return json_response(_error(None, PARSE_ERROR, str(error)), 400)
    batch = sent if isinstance(sent, list) and sent else [sent]
    try:
        messages = [checked(_Message, message) for message in batch]
    except BadRequest as error:
        return json_response(_error(None, INVALID_REQUEST, str(error)), 400)
    requests = [message for message in messages if message.method and message.id is not None]
    replies = [_reply(request, tools, call) for request in requests]
    if not replies:
        return Response(202, "text/plain", "")
    return json_response(replies if batch is sent else replies[0])


def _reply(request: _Message, tools: Sequence[ToolSpec], call: CallTool) -> Json:
    params = request.params or {}
    result: Json
    match request.method:
        case "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            result = {"protocolVersion": version, "capabilities": CAPABILITIES}
            result["serverInfo"] = SERVER
        case "server/discover":
            result = {"supportedVersions": [STATELESS_VERSION], "capabilities": CAPABILITIES}
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": [_described(tool) for tool in tools]}
        case "tools/call":
            try:
                wanted = checked(_Call, params)
            except BadRequest as error:
                return _error(request.id, INVALID_PARAMS, str(error))
            observation = call(wanted.name, wanted.arguments or {})
            text = {"type": "text", "text": observation.content}
            result = {"content": [text], "isError": observation.is_error}
        case _:
            return _error(request.id, NO_METHOD, f"this server has no method {request.method!r}.")
    return {"jsonrpc": "2.0", "id": request.id, "result": result | _stateless_fields(request)}


def _stateless_fields(request: _Message) -> Json:
    """What the stateless version requires in a result. Older clients may refuse these fields."""
    meta = (request.params or {}).get("_meta")
    if not isinstance(meta, dict) or meta.get(VERSION_KEY) in (None, *HANDSHAKE_VERSIONS):
        return {}
    fields: Json = {"resultType": "complete"}
    fields["_meta"] = {"io.modelcontextprotocol/serverInfo": SERVER}
    if request.method in ("server/discover", "tools/list"):
        fields |= {"ttlMs": 0, "cacheScope": "private"}
    return fields


def _described(tool: ToolSpec) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}


def _error(request_id: int | str | None, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
