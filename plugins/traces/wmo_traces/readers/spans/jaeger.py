"""The JSON of Jaeger's query API and of its download button."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.fields import first_text
from wmo_traces.spans.otel.conventions import apply_conventions
from wmo_traces.spans.otel.events import SpanEvent
from wmo_traces.spans.otel.ids import normal_id
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span


class JaegerReader(SpanReader):
    wrappers = ("data", "spans")

    def fits(self, row: Json) -> bool:
        return "spanID" in row and "traceID" in row

    def spans(self, row: Json) -> Iterator[Span]:
        tags = _tags(row.get("tags"))
        start = int(row.get("startTime") or 0) * 1000  # Jaeger counts microseconds
        span = Span(
            trace=normal_id(row["traceID"]),
            id=normal_id(row["spanID"]),
            parent=normal_id(_parent_id(row)),
            name=first_text(row, "operationName"),
            start=start,
            end=start + int(row.get("duration") or 0) * 1000,
        )
        if tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR":
            span.error = first_text(tags, "otel.status_description")
        logs = [_tags(log.get("fields")) for log in row.get("logs") or ()]
        apply_conventions(span, tags, [SpanEvent(first_text(log, "event"), log) for log in logs])
        yield span


def _parent_id(row: Json) -> Any:
    """The span that this one is a child of, or else the first that it refers to."""
    references = row.get("references")
    if not references:
        return row.get("parentSpanID")
    parents = [reference for reference in references if reference.get("refType") == "CHILD_OF"]
    return (parents or references)[0].get("spanID")


def _tags(tags: Any) -> Json:
    values = {}
    for tag in tags or ():
        key = tag["key"]
        values[key] = int(tag["value"]) if tag.get("type") == "int64" else tag.get("value")
    return values
