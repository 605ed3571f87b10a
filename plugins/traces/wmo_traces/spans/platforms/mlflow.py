"""MLflow: traces as `to_json` writes them, in version 2 or 3, and rows of `search_traces`."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.spans.otel.attributes import id_of
from wmo_traces.spans.otel.bare import is_mlflow, span_of
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, first, mapping, scores_of, word


class MLflowReader(SpanReader):
    """A row is a span, or the information on a trace."""

    wrappers = ("traces", "trace")

    def fits(self, row: Json) -> bool:
        return row.keys() == {"trace_info", "of"} or is_mlflow(row)

    def rows(self, value: Any) -> list[Any]:
        fields = mapping(value)
        spans = self.decode.json(first(mapping(fields.get("data")) or fields, "spans"))
        if not (isinstance(spans, list) and (found := next(filter(is_mlflow, spans), None))):
            return super().rows(value)
        info = mapping(first(fields, "info", "trace_info")) or fields
        trace = first(mapping(found.get("context")) or found, "trace_id", "traceId")
        return [{"trace_info": info, "of": id_of(trace)}, *spans]

    def spans(self, row: Json) -> Iterator[Span]:
        if "trace_info" not in row:
            yield span_of(row, self.decode)
            return
        info = row["trace_info"]
        notes = mapping(first(info, "trace_metadata", "request_metadata"))
        judged = [
            a for a in map(mapping, info.get("assessments") or ()) if a.get("valid") is not False
        ]
        values = [
            (word(a, "assessment_name", "name"), mapping(a.get("feedback")).get("value"))
            for a in judged
        ]
        yield Span(
            trace=row["of"],
            id="trace",
            session=word(notes, "mlflow.trace.session"),
            scores=scores_of((name, {"yes": 1, "no": 0}.get(str(v), v)) for name, v in values),
        )
