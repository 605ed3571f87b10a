"""Recorded conversations break rules that the vendors enforce. Mend them on the way out."""

import hashlib
import json
import re
from typing import Any, TypeVar

from wmo_core import ChatReply, ChatRequest, Message, ToolCall, ToolSpec

VALID = re.compile(r"[A-Za-z0-9_-]{1,64}")
NO_RESULT = "No result was recorded."
Part = TypeVar("Part", Message, ToolCall, ToolSpec)


def well_formed(request: ChatRequest) -> ChatRequest:
    """Tools have valid names, and each call has an id of its own and one result right after it."""
    messages: list[Message] = []
    used: set[str] = set()
    waiting: list[tuple[str, ToolCall]] = []  # the id that a call came with, and the call as sent
    for message in request.messages:
        if message.role == "tool" and waiting:
            ids = [original for original, _ in waiting]
            _, call = waiting.pop(
                ids.index(message.tool_call_id) if message.tool_call_id in ids else 0
            )
            messages.append(_with(message, "tool_call_id", call.id))
            continue
        messages += _unanswered(waiting)
        waiting = [(call.id, _sendable(call, used)) for call in message.tool_calls]
        if waiting:
            message = _with(message, "tool_calls", [call for _, call in waiting])
        elif message.role == "tool":
            message = Message(role="user", content=message.content)
        if message.reasoning and message.reasoning.seal != _seal(message):
            message = message.model_copy(update={"reasoning": None})
        messages.append(message)
    tools = [_with(tool, "name", _valid(tool.name)) for tool in request.tools]
    messages += _unanswered(waiting)
    schema = _closed(request.response_schema)
    return request.model_copy(
        update={"messages": messages, "tools": tools, "response_schema": schema}
    )


def restored(reply: ChatReply, request: ChatRequest) -> ChatReply:
    """The reply, with each tool under the name that the request gave it, and an id on each call."""
    names = {_valid(tool.name): tool.name for tool in request.tools}
    for place, call in enumerate(reply.message.tool_calls):
        call.name = names.get(call.name, call.name)
        call.id = call.id or f"call_{len(request.messages)}_{place}"
    at_limit = reply.usage and reply.usage.output_tokens == request.max_tokens
    if at_limit and reply.finish == "stop" and not reply.message.tool_calls:
        reply.finish = "length"  # some servers do not report the cut
    if reply.message.reasoning:
        reply.message.reasoning.seal = _seal(reply.message)
    return reply


def _seal(message: Message) -> str:
    calls = [(call.id, _valid(call.name), call.arguments) for call in message.tool_calls]
    return _digest(json.dumps([message.content, calls], sort_keys=True, default=str))


def _closed(schema: Any) -> Any:
    """Vendors enforce only a schema whose objects allow no properties beyond those listed."""
    if isinstance(schema, list):
        return [_closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    lists_them = schema.get("type") == "object" and "properties" in schema
    parts = {key: _closed(part) for key, part in schema.items()}
    return {"additionalProperties": False} | parts if lists_them else parts


def _sendable(call: ToolCall, used: set[str]) -> ToolCall:
    id_ = call.id
    while id_ in used or not VALID.fullmatch(id_):
        id_ = _digest(f"{id_} {len(used)}")
    used.add(id_)
    return _with(_with(call, "id", id_), "name", _valid(call.name))


def _with(part: Part, field: str, value: object) -> Part:
    """Each call sends the whole conversation, so copy only what changes."""
    return part if getattr(part, field) == value else part.model_copy(update={field: value})


def _unanswered(waiting: list[tuple[str, ToolCall]]) -> list[Message]:
    return [Message(role="tool", content=NO_RESULT, tool_call_id=call.id) for _, call in waiting]


def _valid(name: str) -> str:
    if VALID.fullmatch(name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:54]}_{_digest(name)}"


def _digest(text: str) -> str:
    """Nine letters and digits, which is the only form of id that Mistral takes."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]
