"""The JSON of Jaeger's query API and of its download button."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.spans.otel.attributes import id_of
from wmo_traces.spans.otel.conventions import interpret
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, word


class JaegerReader(SpanReader):
    wrappers = ("data", "spans")

    def fits(self, row: Json) -> bool:
        return "spanID" in row and "traceID" in row

    def spans(self, row: Json) -> Iterator[Span]:
        tags = _tags(row.get("tags"))
        references = sorted(
            row.get("references") or (), key=lambda r: r.get("refType") != "CHILD_OF"
        )
        start = int(row.get("startTime") or 0) * 1000
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        span = Span(
            trace=id_of(row["traceID"]),
            id=id_of(row["spanID"]),
            parent=id_of(references[0].get("spanID") if references else row.get("parentSpanID")),
            name=word(row, "operationName"),
            start=start,
            end=start + int(row.get("duration") or 0) * 1000,
            error=word(tags, "otel.status_description") if failed else None,
        )
        logs = [_tags(log.get("fields")) for log in row.get("logs") or ()]
        yield interpret(span, tags, [(word(log, "event"), log) for log in logs], self.decode)


def _tags(tags: Any) -> Json:
    return {
        tag["key"]: int(tag["value"]) if tag.get("type") == "int64" else tag.get("value")
        for tag in tags or ()
    }
