"""PostHog: `$ai_` events, as captured, exported or queried."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wmo_core import Json, Source
from wmo_traces.spans.otel.conventions import KINDS
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Kind, Span, failure, first, mapping, nanoseconds, word

_KINDS: dict[str, Kind] = {
    "$ai_generation": "model",
    "$ai_embedding": "aside",
    "$ai_trace": "agent",
}


class PostHogReader(SpanReader):
    wrappers = ("results", "events", "batch")

    def recognises(self, source: Source) -> bool:
        rows = (row for value in source.head() for row in self.rows(value))
        return any(word(mapping(row), "event").startswith("$ai_") for row in rows)

    def fits(self, row: Json) -> bool:
        return "event" in row and "properties" in row

    def rows(self, value: Any) -> list[Any]:
        fields = mapping(value)
        if isinstance(columns := fields.get("columns"), list) and "results" in fields:
            return [dict(zip(map(str, columns), row, strict=False)) for row in fields["results"]]
        return super().rows(value)

    def spans(self, row: Json) -> Iterator[Span]:
        event, fields = word(row, "event"), mapping(self.decode.json(row["properties"]))
        if not event.startswith("$ai_"):
            return  # a page view, say
        id = word(fields, "$ai_span_id", "$ai_generation_id") or word(row, "uuid", "id")
        if not (trace := word(fields, "$ai_trace_id") or id):
            raise KeyError("$ai_trace_id")
        if event == "$ai_metric":
            with suppress(TypeError, ValueError):  # a metric may be a label
                score = float(fields["$ai_metric_value"])
                yield Span(trace, "scores", scores={word(fields, "$ai_metric_name"): score})
            return
        # An event is sent when its work ends.
        end = nanoseconds(first(row, "timestamp", "createdAt"))
        failed = fields.get("$ai_is_error") in (True, "true")
        is_typed = "$ai_span_type" in fields or "$ai_framework" in fields
        kind: Kind = KINDS.get(word(fields, "$ai_span_type"), "") if is_typed else "work"
        yield Span(
            trace=trace,
            id=id,
            parent=word(fields, "$ai_parent_id"),
            name=word(fields, "$ai_span_name"),
            kind=_KINDS.get(event, kind),
            start=end and end - int(float(fields.get("$ai_latency") or 0) * 1e9),
            end=end,
            input=first(fields, "$ai_input", "$ai_input_state"),
            output=first(fields, "$ai_output_choices", "$ai_output", "$ai_output_state"),
            error=(failure(fields.get("$ai_error")) or "") if failed else None,
            tools=fields.get("$ai_tools"),
            session=word(fields, "$ai_session_id"),
        )
