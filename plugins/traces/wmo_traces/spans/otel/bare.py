"""Spans with no envelope, as SDKs, Phoenix and world-model-optimizer write them."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Decoder, Json
from wmo_traces.spans.otel.attributes import attributes_of, id_of
from wmo_traces.spans.otel.conventions import KINDS, interpret
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, first, mapping, nanoseconds, word

_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_PARENTS = ("parentSpanId", "parent_span_id", "parent_id", "parentId")
_COLUMN = "attributes."


class BareReader(SpanReader):
    wrappers = ("spans", "data", "traces")

    def fits(self, row: Json) -> bool:
        if "context.span_id" in row or ("spanId" in row and "startTimeUnixNano" in row):
            return True
        ids = mapping(row.get("context")) or row
        has_id = "spanId" in ids or "span_id" in ids or ("id" in row and "duration" in row)
        foreign = "spanType" in row or "span_attributes" in row or is_mlflow(row)
        has_ids = has_id and ("traceId" in ids or "trace_id" in ids)
        return has_ids and ("attributes" in row or "name" in row) and not foreign

    def rows(self, value: Any) -> list[Any]:
        rows = super().rows(value)
        if isinstance(value, dict) and "spans" in value and (session := word(value, "session_id")):
            return [{"session_id": session} | row if isinstance(row, dict) else row for row in rows]
        return rows

    def spans(self, row: Json) -> Iterator[Span]:
        yield span_of(row, self.decode)


def is_mlflow(row: Any) -> bool:
    attributes = mapping(mapping(row).get("attributes"))
    return "mlflow.traceRequestId" in attributes or "mlflow.spanType" in attributes


def span_of(row: Json, decode: Decoder) -> Span:
    """A span in OTLP's JSON, or in any SDK's spelling of it."""
    attributes = attributes_of(decode.json(row.get("attributes")))
    if "context.span_id" in row:  # a row of Phoenix's data frame
        columns = {k: v for k, v in row.items() if v is not None and v == v}
        attributes |= {
            k.removeprefix(_COLUMN): v for k, v in columns.items() if k.startswith(_COLUMN)
        }
    ids = mapping(row.get("context")) or row
    parent = mapping(row.get("parent") or row.get("parentSpanContext"))
    span = Span(
        trace=id_of(first(ids, "traceId", "trace_id", "context.trace_id")),
        id=id_of(first(ids, "spanId", "span_id", "context.span_id", "id")),
        parent=id_of(first(parent, "span_id", "spanId") if parent else first(row, *_PARENTS)),
        name=word(row, "name"),
        start=nanoseconds(first(row, *_STARTS)),
        end=nanoseconds(first(row, *_ENDS)),
        error=_error(row),
        session=word(row, "session_id"),
    )
    if not span.trace:
        raise KeyError("traceId")
    if "span_kind" in row:
        span.kind = KINDS.get(word(row, "span_kind").lower(), "")
    events = [
        (word(event, "name", "event_name"), attributes_of(event.get("attributes")))
        for event in row.get("events") or row.get("span_events") or ()
    ]
    interpret(span, attributes, events, decode)
    if span.kind in ("model", "tool"):
        _read_optimizer(span, attributes, decode)
    return span


def _error(row: Json) -> str | None:
    status = row.get("status")
    fields = status if isinstance(status, dict) else row
    code = first(fields, "code", "status_code") or status
    if code == 2 or (isinstance(code, str) and code.upper().endswith(("ERROR", "2"))):
        return word(fields, "message", "description", "status_message")
    return None


def _read_optimizer(span: Span, attributes: Json, decode: Decoder) -> None:
    """What world-model-optimizer adds. It numbers its spans from the time 0."""
    span.start = span.start or int(bool(span.end))
    if span.kind == "tool":
        if span.name == "tool" and span.input is None and "gen_ai.tool.message" in attributes:
            span.kind, span.input, span.output = "model", span.output, None  # the user's answer
        return
    if "wmo.trace.metadata" in attributes:
        span.metadata = mapping(decode.json(attributes["wmo.trace.metadata"]))
        if isinstance(reward := span.metadata.get("reward"), int | float):
            span.scores["reward"] = reward
    step: Json = {}
    if "wmo.state.structured" in attributes or "wmo.state.scratchpad" in attributes:
        structured = mapping(decode.json(attributes.get("wmo.state.structured")))
        step["state_before"] = {
            "structured": structured,
            "scratchpad": word(attributes, "wmo.state.scratchpad"),
        }
    if attribution := mapping(decode.json(attributes.get("wmo.attribution"))):
        step["attribution"] = attribution
    span.step = step or None
