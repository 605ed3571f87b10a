"""Langfuse: a downloaded trace, pages of its API, and the rows of a batch or blob export."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.spans.otel.conventions import KINDS, interpret
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, first, mapping, nanoseconds, scores_of, unquoted, word

_TYPES = {
    *("SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
}
_TRACE_IDS = ("traceId", "trace_id")
_SESSIONS = ("sessionId", "session_id")
_TRACE_SIGNS = {"bookmarked", "htmlPath", "html_path"}


class LangfuseReader(SpanReader):
    """A row is an observation, a trace or a score. Each may come in a file of its own."""

    wrappers = ("data", "traces")

    def fits(self, row: Json) -> bool:
        return _is_observation(row) or _is_score(row) or _is_trace(row)

    def rows(self, value: Any) -> list[Any]:
        if not (isinstance(value, dict) and isinstance(value.get("observations"), list)):
            return super().rows(value)
        trace = mapping(value.get("trace")) or value
        # A list of traces gives only the ids of their observations and scores.
        below = [row for row in value["observations"] if not isinstance(row, str)]
        scores = [
            row
            for row in first(value, "scores") or trace.get("scores") or ()
            if isinstance(row, dict)
        ]
        below = [
            {"traceId": trace.get("id")} | row if isinstance(row, dict) else row
            for row in below + scores
        ]
        if not any(
            isinstance(row, dict) and _is_observation(row) for row in below
        ) and not _is_trace(trace):
            return [value]
        return [trace | {"bookmarked": False}, *below] if "id" in trace else below

    def spans(self, row: Json) -> Iterator[Span]:
        if _is_observation(row):
            yield self._observation(row)
        elif _is_score(row):
            whole = not word(row, "observationId", "observation_id")
            if (
                (trace := word(row, *_TRACE_IDS))
                and whole
                and word(row, "dataType", "data_type") != "CATEGORICAL"
            ):
                yield Span(trace, "trace", scores=scores_of([(row["name"], row["value"])]))
        else:
            notes = mapping(self.decode.json(row.get("metadata")))
            yield Span(
                trace=str(row["id"]),
                id="trace",
                start=nanoseconds(row.get("timestamp")),
                input=unquoted(row.get("input")),
                output=unquoted(row.get("output")),
                session=word(row, *_SESSIONS),
                metadata={
                    k: v
                    for k, v in notes.items()
                    if k not in ("attributes", "resourceAttributes", "scope")
                },
            )

    def _observation(self, row: Json) -> Span:
        span = Span(
            trace=word(row, *_TRACE_IDS),
            id=word(row, "id"),
            parent=word(row, "parentObservationId", "parent_observation_id"),
            name=word(row, "name"),
            kind=KINDS.get(row["type"].lower(), ""),
            start=nanoseconds(first(row, "startTime", "start_time")),
            end=nanoseconds(first(row, "endTime", "end_time")),
            error=word(row, "statusMessage", "status_message")
            if row.get("level") == "ERROR"
            else None,
            session=word(row, *_SESSIONS),
        )
        # What came in as OpenTelemetry keeps its attributes, less those that became these fields.
        notes = mapping(self.decode.json(row.get("metadata")))
        interpret(span, mapping(self.decode.json(notes.get("attributes"))), (), self.decode)
        span.input = span.input if row.get("input") is None else row["input"]
        span.output = span.output if row.get("output") is None else row["output"]
        span.call_id = span.call_id or word(notes, "tool_call_id", "toolCallId")
        if span.kind == "model":
            span.tools = span.tools or notes.get("tools")
            self._take_out_tools(span)
        return span

    def _take_out_tools(self, span: Span) -> None:
        """The LangChain handler lists tool definitions among the messages, with the role `tool`."""
        if isinstance(listed := self.decode.json(span.input), list):
            span.input, tools = [], []
            for message in listed:
                content = mapping(message).get("content")
                if (
                    isinstance(content, dict)
                    and message.get("role") == "tool"
                    and self.decode.tools(content)
                ):
                    tools.append(content)
                else:
                    span.input.append(message)
            span.tools = span.tools or tools


def _is_observation(row: Json) -> bool:
    return word(row, "type") in _TYPES and bool(word(row, *_TRACE_IDS))


def _is_score(row: Json) -> bool:
    has_trace = "traceId" in row or "trace_id" in row
    return (
        has_trace and {"name", "value"} <= row.keys() and ("dataType" in row or "data_type" in row)
    )


def _is_trace(row: Json) -> bool:
    return "id" in row and not _TRACE_SIGNS.isdisjoint(row)
