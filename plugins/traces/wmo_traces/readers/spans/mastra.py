"""Mastra: spans as an exporter gets them, and as its storage and its API keep them."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.decoding.json_text import json_object, parse_if_json
from wmo_traces.fields import as_dict, first_text, first_value
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Kind, Span, error_text, nanoseconds

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("model_generation", "llm_generation", "model_step"), "model"),
    **dict.fromkeys(("tool_call", "mcp_tool_call", "client_tool_call"), "tool"),
    **dict.fromkeys(("scorer_run", "processor_run"), "ignored"),
    "agent_run": "agent",
}
_OTHER_TYPE_PREFIXES = ("model_", "llm_", "workflow_", "generic")
_SESSIONS = ("threadId", "sessionId")


class MastraReader(SpanReader):
    wrappers = ("exportedSpan", "spans", "traces", "data", "span")

    def fits(self, row: Json) -> bool:
        if "traceId" not in row or "spans" in row:
            return False
        if "spanType" in row or "isRootSpan" in row:
            return True
        span_type = first_text(row, "type")
        return span_type in _KINDS or span_type.startswith(_OTHER_TYPE_PREFIXES)

    def spans(self, row: Json) -> Iterator[Span]:
        attributes = json_object(row.get("attributes"))
        metadata = json_object(row.get("metadata"))
        span_type = first_text(row, "spanType", "type")
        kind = _KINDS.get(span_type, "")
        yield Span(
            trace=first_text(row, "traceId"),
            id=first_text(row, "spanId", "id"),
            parent=first_text(row, "parentSpanId"),
            name=_name(row, attributes),
            kind=kind,
            start=nanoseconds(first_value(row, "startTime", "startedAt")),
            end=nanoseconds(first_value(row, "endTime", "endedAt")),
            input=None if span_type == "model_step" else row.get("input"),  # a mere preview
            output=_reply(row.get("output")) if kind == "model" else row.get("output"),
            error=_error(row, attributes),
            call_id=first_text(attributes, "toolCallId") or first_text(metadata, "toolCallId"),
            system=attributes.get("instructions"),
            tools=attributes.get("tools"),
            session=first_text(row, *_SESSIONS) or first_text(metadata, *_SESSIONS),
        )


def _name(row: Json, attributes: Json) -> str:
    """The tool's name, from a span that is named like `tool: 'weather'`."""
    pieces = first_text(row, "name").split("'")
    if len(pieces) > 2:
        return pieces[1]
    return first_text(attributes, "toolId") or pieces[0]


def _error(row: Json, attributes: Json) -> str | None:
    error = error_text(parse_if_json(first_value(row, "errorInfo", "error")))
    if error is None and attributes.get("success") is False:
        return ""
    return error


def _reply(output: Any) -> Any:
    """A model's output. A call in it may be wrapped as the chunk of a stream."""
    fields = json_object(output)
    calls = fields.get("toolCalls")
    if not isinstance(calls, list):
        return output
    return fields | {"toolCalls": [as_dict(call).get("payload") or call for call in calls]}
