"""Messages that a convention spread over indexed attributes or over events."""

from typing import Any

from wmo_core import Decoder, Json
from wmo_traces.spans.otel.attributes import indexed, listed
from wmo_traces.spans.span import first, mapping

_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def indexed_messages(attributes: Json, name: str, role: str) -> list[Json] | None:
    """OpenInference's `NAME.0.message.role`, or the older GenAI `NAME.0.role`."""
    items = [mapping(item) for item in indexed(attributes, name)]
    return [_message(mapping(item.get("message")) or item, role) for item in items] or None


def event_message(name: str, fields: Json, decode: Decoder) -> tuple[str, Any] | None:
    """The side of a model call to which an event belongs, and its message."""
    if name not in _EVENT_ROLES and name != "gen_ai.choice":
        return None
    fields = mapping(decode.json(first(fields, "gen_ai.event.content", "body"))) or fields
    if name in _EVENT_ROLES:
        return "input", {"role": _EVENT_ROLES[name]} | fields
    if fields.get("index"):  # of several choices, the first was the reply
        return None
    message = decode.json(fields.get("message"))
    if not (isinstance(message, dict) and message.keys() & {"role", "content", "tool_calls"}):
        message = {"content": first(fields, "message", "content")}
    return "output", {"role": "assistant", "tool_calls": fields.get("tool_calls")} | message


def _message(fields: Json, role: str) -> Json:
    content = fields.get("content")
    if isinstance(content, dict) and (pieces := listed(content)):
        content = pieces
    if "contents" in fields and not content:
        blocks = [mapping(block).get("message_content") for block in listed(fields["contents"])]
        content = [{"type": "text"} | mapping(block) for block in blocks]
    calls = fields.get("tool_calls")
    calls = calls if isinstance(calls, str) else listed(calls)
    if name := fields.get("function_call_name"):
        calls = [{"name": name, "arguments": fields.get("function_call_arguments_json")}]
    message = {
        "role": fields.get("role") or ("tool" if "tool_call_id" in fields else role),
        "content": content,
        "tool_calls": calls or ([fields["function_call"]] if "function_call" in fields else []),
    }
    return message | {key: fields[key] for key in ("tool_call_id", "name") if key in fields}
