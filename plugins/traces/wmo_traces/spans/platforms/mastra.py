"""Mastra: spans as an exporter gets them, and as its storage and its API keep them."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Kind, Span, failure, first, mapping, nanoseconds, word

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("model_generation", "llm_generation", "model_step"), "model"),
    **dict.fromkeys(("tool_call", "mcp_tool_call", "client_tool_call"), "tool"),
    **dict.fromkeys(("scorer_run", "processor_run"), "aside"),
    "agent_run": "agent",
}
_FAMILIES = ("model_", "llm_", "workflow_", "generic")


class MastraReader(SpanReader):
    wrappers = ("exportedSpan", "spans", "traces", "data", "span")

    def fits(self, row: Json) -> bool:
        kind = word(row, "type")
        is_typed = "spanType" in row or kind in _KINDS or kind.startswith(_FAMILIES)
        return "traceId" in row and "spans" not in row and (is_typed or "isRootSpan" in row)

    def spans(self, row: Json) -> Iterator[Span]:
        about, notes = (mapping(self.decode.json(row.get(k))) for k in ("attributes", "metadata"))
        kind = _KINDS.get(type := word(row, "spanType", "type"), "")
        # A tool's span is named like `tool: 'weather'`.
        quoted = word(row, "name").split("'")
        error = failure(self.decode.json(first(row, "errorInfo", "error")))
        yield Span(
            trace=word(row, "traceId"),
            id=word(row, "spanId", "id"),
            parent=word(row, "parentSpanId"),
            name=quoted[1] if len(quoted) > 2 else word(about, "toolId") or quoted[0],
            kind=kind,
            start=nanoseconds(first(row, "startTime", "startedAt")),
            end=nanoseconds(first(row, "endTime", "endedAt")),
            input=None if type == "model_step" else row.get("input"),  # a mere preview
            output=self._reply(row.get("output")) if kind == "model" else row.get("output"),
            error="" if error is None and about.get("success") is False else error,
            call_id=word(about, "toolCallId") or word(notes, "toolCallId"),
            system=about.get("instructions"),
            tools=about.get("tools"),
            session=word(row, "threadId", "sessionId") or word(notes, "threadId", "sessionId"),
        )

    def _reply(self, output: Any) -> Any:
        """A call may be wrapped as the chunk of a stream."""
        fields = mapping(self.decode.json(output))
        if not isinstance(calls := fields.get("toolCalls"), list):
            return output
        return fields | {"toolCalls": [mapping(call).get("payload") or call for call in calls]}
