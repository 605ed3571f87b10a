"""What the readers share. Each of them only turns a record into spans."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, ClassVar

from wmo_core import Context, Decoder, Json, Record, Source, Trace
from wmo_traces.spans.span import Span
from wmo_traces.spans.tree.echoes import Echoes
from wmo_traces.spans.tree.session import Session
from wmo_traces.spans.tree.store import Store


class SpanReader(ABC):
    wrappers: ClassVar[tuple[str, ...]] = ()  # the keys under which an export may list its rows

    def __init__(self, context: Context) -> None:
        self.decode = context.service(Decoder)

    @abstractmethod
    def fits(self, row: Json) -> bool:
        """Whether a row is of this format."""

    @abstractmethod
    def spans(self, row: Json) -> Iterator[Span]:
        """The spans in a row that fits."""

    def recognises(self, source: Source) -> bool:
        rows = (row for value in source.head() for row in self.rows(value))
        return any(isinstance(row, dict) and self.fits(row) for row in rows)

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        with closing(Store()) as store:
            for number, source in enumerate(sources):
                for record in self.records(source):
                    self._keep(record, source, number, store)
            echoes = Echoes()
            for name, traces in store.sessions():
                session = Session(name, self.decode, sources)
                for spans in traces:
                    session.add(spans)
                if not echoes.repeats(session):
                    yield from session.traces()

    def records(self, source: Source) -> Iterator[Record]:
        return source.records()

    def rows(self, value: Any) -> list[Any]:
        """A record's rows, without the lists and pages around them."""
        if isinstance(value, list):
            return [row for item in value for row in self.rows(item)]
        if isinstance(value, dict) and not self.fits(value):
            for key in self.wrappers:
                if isinstance(value.get(key), list | dict):
                    return self.rows(value[key])
        return [value]

    def _keep(self, record: Record, source: Source, number: int, store: Store) -> None:
        """One row that is broken costs no other."""
        with source.skipping(record.line):
            for row in self.rows(record.value):
                try:
                    if not (isinstance(row, dict) and self.fits(row)):
                        raise ValueError("it is not a span")
                    for span in self.spans(row):
                        span.place = number, record.line
                        store.add(span)
                except Exception:
                    with source.skipping(record.line):
                        raise
