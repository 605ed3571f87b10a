"""OTLP export requests: JSON, the Collector's JSON lines, Tempo's batches, and protobuf."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json, Record, Source
from wmo_traces.spans.otel.attributes import attributes_of, id_of, value_of
from wmo_traces.spans.otel.bare import span_of
from wmo_traces.spans.otel.conventions import interpret
from wmo_traces.spans.otel.protobuf import is_protobuf, protobuf_records
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, first, mapping, word

_RESOURCES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = (
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"),
    *("scopeLogs", "scope_logs"),
)
_LOGS = ("logRecords", "log_records")


class OtlpReader(SpanReader):
    """A row is a span or a log record."""

    def recognises(self, source: Source) -> bool:
        return any(map(_resources, source.head())) or is_protobuf(source)

    def records(self, source: Source) -> Iterator[Record]:
        return protobuf_records(source) if is_protobuf(source) else source.records()

    def rows(self, value: Any) -> list[Any]:
        if (resources := _resources(value)) is None:
            return [] if "resourceMetrics" in mapping(value) else [value]
        rows: list[Any] = []
        for resource in resources:
            for scope in first(resource, *_SCOPES) or ():
                rows += [{"span": span} for span in scope.get("spans") or ()]
                rows += [{"log": log} for log in first(scope, *_LOGS) or ()]
        return rows

    def fits(self, row: Json) -> bool:
        return "span" in row or "log" in row

    def spans(self, row: Json) -> Iterator[Span]:
        if "span" in row:
            yield span_of(row["span"], self.decode)
        else:
            yield from self._logged(row["log"])

    def _logged(self, log: Json) -> Iterator[Span]:
        """Some instrumentations send a model span's messages as log records."""
        fields = attributes_of(log.get("attributes"))
        name = word(log, "eventName", "event_name") or word(fields, "event.name")
        if name.startswith("gen_ai.") and (trace := id_of(first(log, "traceId", "trace_id"))):
            fields |= mapping(self.decode.json(value_of(log.get("body"))))
            fields["time"] = first(
                log, "timeUnixNano", "observedTimeUnixNano"
            )  # tells repeats apart
            span = Span(trace, id_of(first(log, "spanId", "span_id")))
            interpret(span, {}, [(name, fields)], self.decode).kind = ""
            yield span


def _resources(value: Any) -> list[Json] | None:
    """The batches of a request, of a list of requests, or of a query's answer."""
    if isinstance(value, list):
        return [resource for item in value for resource in _resources(item) or ()] or None
    if not isinstance(value, dict):
        return None
    if first(value, *_SCOPES) is not None:
        return [value]
    if isinstance(listed := first(value, *_RESOURCES), list):
        return listed if "batches" not in value else _resources(listed)
    return _resources(first(value, "result", "trace"))
