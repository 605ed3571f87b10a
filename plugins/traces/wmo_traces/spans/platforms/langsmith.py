"""LangSmith: runs as its API and SDK list them, as trees, or as the tracer posts and patches."""

from collections.abc import Iterator
from typing import Any

from wmo_core import Json
from wmo_traces.spans.otel.conventions import KINDS
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, failure, first, mapping, nanoseconds, scores_of, word


class LangSmithReader(SpanReader):
    wrappers = ("runs",)

    def fits(self, row: Json) -> bool:
        is_patch = "dotted_order" in row or row.get("operation") == "patch"
        return ("id" in row or "run_id" in row) and ("run_type" in row or is_patch)

    def rows(self, value: Any) -> list[Any]:
        if isinstance(value, dict) and value and value.keys() <= {"post", "patch"}:
            return [row for operation in ("post", "patch") for row in value.get(operation) or ()]
        return super().rows(value)

    def spans(self, row: Json) -> Iterator[Span]:
        yield (span := self._span(row))
        for child in row.get("child_runs") or ():
            yield from self.spans(child | {"trace_id": span.trace, "parent_run_id": span.id})

    def _span(self, row: Json) -> Span:
        id, parent = word(row, "id", "run_id"), word(row, "parent_run_id")
        root = word(row, "dotted_order").partition(".")[0].partition("Z")[2]
        extra = mapping(self.decode.json(row.get("extra")))
        notes = mapping(extra.get("metadata")) or mapping(first(row, "metadata", "custom_metadata"))
        feedback = mapping(self.decode.json(row.get("feedback_stats"))) if not parent else {}
        return Span(
            trace=word(row, "trace_id") or root or parent or id,
            id=id,
            parent=parent,
            name=word(row, "name"),
            kind=KINDS.get(word(row, "run_type").lower(), ""),
            start=nanoseconds(row.get("start_time")),
            end=nanoseconds(row.get("end_time")),
            input=row.get("inputs"),
            output=self._bare(row.get("outputs") or None),
            error=failure(row.get("error")),
            call_id=word(extra, "tool_call_id") or word(notes, "tool_call_id"),
            tools=mapping(extra.get("invocation_params")).get("tools"),
            # A run's own `session_id` is that of its project.
            session=word(notes, "thread_id", "session_id", "conversation_id"),
            scores=scores_of((name, mapping(stats).get("avg")) for name, stats in feedback.items()),
        )

    def _bare(self, value: Any) -> Any:
        """What is not an object is logged under a key."""
        fields = mapping(self.decode.json(value))
        if len(fields) == 1 and (key := next(iter(fields))) in ("output", "outputs"):
            return "null" if fields[key] is None else fields[key]
        return value
