"""A span with its input and output decoded."""

import json
from dataclasses import dataclass, field
from typing import Any

from wmo_core import Decoder, Json, Message, ToolCall, ToolResult
from wmo_traces.spans.span import Span, first, mapping, word

_ROLES = {"system", "developer", "user", "human", "assistant", "ai", "model", "tool", "function"}
_BLOCK_KEYS = {"type", "text", "toolUse", "toolResult", "reasoningContent"}
_RESULT_MARKS = ("tool_result", "toolResult", "tool-result")
_PROMPTS = ("prompt", "input", "query", "question", "task", "message", "user_input", "new_message")
_ANSWERS = ("text", "content", "completion", "output", "answer", "response", "result")
_SYSTEMS = ("system", "system_prompt", "system_instruction", "instructions")
# An object with none of these is a structured answer, and not an empty reply.
_REPLY_KEYS = {"role", "content", "text", "choices", "generations", "messages", "usage"}
_UNRECORDED = ("__REDACTED__", "<not specified>", "<not serializable>", "N/A")


@dataclass
class View:
    """What one model call shows of the conversation. `history` was known by the time `by`."""

    span: Span
    history: list[Message]
    reply: list[Message]
    by: int


@dataclass(eq=False)
class Execution:
    """One run of a tool. Without `has_input`, the call's arguments are unknown."""

    span: Span
    call: ToolCall
    has_input: bool
    result: ToolResult | None


@dataclass
class Branch:
    """The work of one agent in one trace. A subagent's lies below the tool span `under`."""

    under: Span | None = None
    views: list[View] = field(default_factory=list)
    executions: list[Execution] = field(default_factory=list)
    wrappers: list[Span] = field(default_factory=list)


def view_of(span: Span, decode: Decoder) -> View:
    request, response = decode.json(_side(span, "input")), decode.json(_side(span, "output"))
    history = _messages(request, "user", _PROMPTS, decode)
    reply = _messages(response, "assistant", _ANSWERS, decode)
    if not reply and mapping(response) and _REPLY_KEYS.isdisjoint(response):
        reply = [Message(role="assistant", content=json.dumps(response, ensure_ascii=False))]
    asked = {message.content for message in history if message.role == "user"}
    if any(message.role == "user" and message.content in asked for message in reply):
        history = [m for m in history if m.role == "system"]  # the output is the whole state
    # Gemini has the settings under `config`, and the Responses API repeats them in its response.
    settings = mapping(request) | mapping(mapping(request).get("config"))
    if mapping(response).get("object") == "response":
        settings = response | settings
    system = span.system or first(settings, *_SYSTEMS)
    if system and not any(message.role == "system" for message in history):
        text = "\n".join(message.content for message in decode.messages(system, "system"))
        history.insert(0, Message(role="system", content=text))
    span.tools = span.tools or settings.get("tools")
    return View(span, history, reply, span.start)


def execution_of(span: Span, decode: Decoder) -> Execution:
    input = None if span.input in _UNRECORDED else span.input
    output = None if span.output in _UNRECORDED else span.output
    result = None
    if output is not None or span.error is not None:
        failed = None if span.error is None else True
        if failed and output in (None, "", {}):
            output = span.error or "Error"
        result = decode.result(output, span.call_id, failed)
    id = span.call_id or (result and result.tool_call_id) or word(mapping(input), "tool_call_id")
    return Execution(span, decode.call(span.name, input, id), input is not None, result)


def _side(span: Span, side: str) -> Any:
    value = getattr(span, side)
    if value is None or value in _UNRECORDED:
        return [message for name, message in span.events if name == side]
    return value


def _messages(value: Any, role: str, keys: tuple[str, ...], decode: Decoder) -> list[Message]:
    """Where there is no list of messages, one of `keys` may hold the words."""
    if not value:
        return []
    if isinstance(value, list):
        if all(map(_is_bare_call, value)):
            return decode.messages({"tool_calls": value})
        return decode.messages([_regular(item, decode) for item in value], role)
    if not isinstance(value, dict):
        return decode.messages(value, role)
    if isinstance(listed := value.get("messages"), list):
        value = value | {"messages": [_regular(item, decode) for item in listed]}
    if messages := decode.messages(value, role):
        return messages
    inner = first(value, *keys) if role == "assistant" or "content" not in value else None
    return decode.messages(inner, role)


def _is_bare_call(item: Any) -> bool:
    return isinstance(item, dict) and "toolName" in item and "type" not in item


def _regular(item: Any, decode: Decoder) -> Any:
    """A message without two habits of tracers: blocks as JSON text, and a tool's name as a role."""
    if not isinstance(item, dict):
        return item
    role, content = item.get("role"), item.get("content")
    if isinstance(role, str) and role.lower() not in _ROLES and "additional_kwargs" in item:
        return item | {"role": "tool", "name": role}
    if isinstance(content, str) and content.startswith("[{"):
        if role == "tool" and not any(mark in content for mark in _RESULT_MARKS):
            return item
        blocks: list[Json] = decode.json(content)
        if all(isinstance(block, dict) and block.keys() & _BLOCK_KEYS for block in blocks):
            parsed = item | {"content": blocks}
            return parsed if decode.messages(parsed) else item
    return item
