"""Braintrust: the rows of a log or an experiment, as exported, fetched or queried."""

from collections.abc import Iterator

from wmo_core import Json
from wmo_traces.spans.otel.conventions import KINDS
from wmo_traces.spans.reader import SpanReader
from wmo_traces.spans.span import Span, failure, mapping, nanoseconds, scores_of, word


class BraintrustReader(SpanReader):
    wrappers = ("events", "data", "rows", "spans")

    def fits(self, row: Json) -> bool:
        return "root_span_id" in row and ("span_id" in row or "span_attributes" in row)

    def spans(self, row: Json) -> Iterator[Span]:
        about, times, notes, scores = (
            mapping(self.decode.json(row.get(key)))
            for key in ("span_attributes", "metrics", "metadata", "scores")
        )
        parents = self.decode.json(row.get("span_parents")) or [""]
        is_scorer = about.get("purpose") == "scorer"
        yield Span(
            trace=word(row, "root_span_id", "span_id"),
            id=word(row, "span_id", "id"),
            parent=str(parents[0]),
            name=word(about, "name"),
            kind="aside" if is_scorer else KINDS.get(word(about, "type"), ""),
            start=nanoseconds(times.get("start") or (row.get("created") if about else None)),
            end=nanoseconds(times.get("end")),
            input=row.get("input"),
            output=row.get("output"),
            error=failure(row.get("error")),
            call_id=word(notes, "tool_call_id", "toolCallId", "tool_use_id", "gen_ai.tool.call.id"),
            tools=notes.get("tools"),
            session=word(notes, "session_id", "thread_id", "conversation_id"),
            scores=scores_of(scores.items()),
        )
