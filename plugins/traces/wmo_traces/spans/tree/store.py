"""Spans held on disk until all are read, since those of one trace may lie anywhere."""

import marshal
import sqlite3
from collections.abc import Iterator
from itertools import groupby, starmap

from wmo_traces.spans.span import Span

_TABLES = """
PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;
CREATE TABLE runs (trace, session, start, spans);
"""
_IN_ORDER = """
WITH traces AS (
    SELECT trace, max(session) AS session, min(start) AS start, min(rowid) AS seen
    FROM runs GROUP BY trace
)
SELECT min(seen) OVER same AS place, session, trace FROM traces
WINDOW same AS (PARTITION BY session, CASE session WHEN '' THEN trace END)
ORDER BY min(start) OVER same, place, start, seen
"""
_LONGEST_RUN = 64


class Store:
    """Neighbouring spans of one trace are written together, as a run."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a file that deletes itself
        self._db.executescript(_TABLES)
        self._run: list[Span] = []

    def add(self, span: Span) -> None:
        if self._run and (span.trace != self._run[0].trace or len(self._run) == _LONGEST_RUN):
            self._write()
        self._run.append(span)

    def sessions(self) -> Iterator[tuple[str, Iterator[list[Span]]]]:
        """Each session's name and its traces, all by time. A trace of no session comes alone."""
        if self._run:
            self._write()
        self._db.execute("CREATE INDEX by_trace ON runs (trace, session, start)")
        for (_, session), rows in groupby(self._db.execute(_IN_ORDER), lambda row: row[:2]):
            yield session, (self._spans(trace) for _, _, trace in rows)

    def close(self) -> None:
        self._db.close()

    def _write(self) -> None:
        run, self._run = self._run, []
        start = min((float(span.start) for span in run if span.start), default=None)
        data = marshal.dumps([[*vars(span).values()] for span in run])
        row = run[0].trace, max(span.session for span in run), start, data
        self._db.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)

    def _spans(self, trace: str) -> list[Span]:
        """The rows about one span become one."""
        spans: dict[str, Span] = {}
        query = "SELECT spans FROM runs WHERE trace = ? ORDER BY rowid"
        for (run,) in self._db.execute(query, (trace,)):
            for span in starmap(Span, marshal.loads(run)):
                key = span.id or repr([v for k, v in vars(span).items() if k != "place"])
                known = spans.get(key)
                if known and known.end and span.start >= known.end > known.start:
                    key += f"@{span.start}"  # a later span, to which its writer gave the same id
                if (known := spans.setdefault(key, span)) is not span:
                    known.update(span)
        return list(spans.values())
