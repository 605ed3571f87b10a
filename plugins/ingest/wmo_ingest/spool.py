"""Traces held on disk until all are read, so that repeats can be dropped in constant memory."""

import hashlib
import pickle
import sqlite3
import weakref
from collections.abc import Iterator
from itertools import accumulate

from pydantic_core import to_json

from wmo_core import Json, Message, Trace
from wmo_ingest.finishing import finish
from wmo_ingest.folding import fold, identity
from wmo_ingest.redaction import Redactor
from wmo_ingest.schemas import Schemas
from wmo_ingest.tally import Tally

FORMAT = 1

_TABLES = """
PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000;
CREATE TABLE parts (reader, id, place, trace);
CREATE INDEX parts_by_id ON parts (reader, id);
CREATE TABLE traces (id UNIQUE, digest, history, steps, unanswered, cut, undefined, tools, body);
CREATE TABLE beginnings (history INTEGER PRIMARY KEY);
CREATE TABLE masks (mask PRIMARY KEY);
CREATE VIEW kept AS SELECT rowid AS number, * FROM traces
    WHERE history IS NULL OR history NOT IN beginnings;
"""


class Spool:
    """A `Reading`. A trace that is only the beginning of another is a repeat of it."""

    def __init__(self, tally: Tally, redactor: Redactor | None) -> None:
        self._tally, self._redactor = tally, redactor
        self._schemas = Schemas()
        self._db = sqlite3.connect(
            "", check_same_thread=False
        )  # a private file that deletes itself
        self._db.executescript(_TABLES)
        self._offered = 0
        weakref.finalize(self, self._db.close)

    def add(self, trace: Trace, reader: str) -> None:
        if trace.trace_id and not trace.steps and trace.reward is None:
            row = (
                reader,
                trace.trace_id,
                self._tally.place.encode(errors="replace"),
                pickle.dumps(trace),
            )
            self._db.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)
        else:
            self._store(trace, reader, self._tally.place)

    def close(self) -> None:
        """Join the parts of each conversation, and count."""
        firsts = "SELECT reader, id, place FROM parts GROUP BY reader, id ORDER BY min(rowid)"
        for reader, id, place in self._db.execute(firsts):
            self._store(self._joined(reader, id), reader, place.decode())
        sums = "SELECT count(*), total(steps), total(unanswered), total(cut) FROM kept"
        totals, names = self._tally.totals, ("traces", "steps", "unanswered", "cut")
        totals.update(dict(zip(names, map(int, self._db.execute(sums).fetchone()), strict=True)))
        totals["duplicates"] += self._offered - totals["traces"]
        totals["redacted"] = self._db.execute("SELECT count(*) FROM masks").fetchone()[0]

    @property
    def skipped(self) -> int:
        return self._tally.totals["skipped"]

    @property
    def counts(self) -> Json:
        return self._tally.counts()

    @property
    def summary(self) -> str:
        return self._tally.summary()

    def __iter__(self) -> Iterator[Trace]:
        return (Trace.model_validate_json(line) for line in self.lines())

    def lines(self) -> Iterator[str]:
        """Each trace as JSON, with the schemas that were inferred from all of them."""
        inferred = {tool.name: tool.model_dump_json() for tool in self._schemas.tools()}
        rows = self._db.execute("SELECT id, undefined, tools, body FROM kept ORDER BY number")
        for id, undefined, tools, body in rows:
            specs = filter(None, [tools[1:-1], *(inferred[n] for n in pickle.loads(undefined))])
            start = f'{{"format":{FORMAT},"trace_id":{to_json(id).decode()}'
            yield f'{start},{body[1:-1]},"tools":[{",".join(specs)}]}}'

    def _joined(self, reader: str, id: str) -> Trace:
        query = "SELECT trace FROM parts WHERE reader = ? AND id = ? ORDER BY rowid"
        parts = (pickle.loads(row[0]) for row in self._db.execute(query, (reader, id)))
        whole: Trace = next(parts)

        def histories() -> Iterator[list[Message]]:
            yield whole.messages
            for part in parts:
                whole.tools = list({t.name: t for t in whole.tools + part.tools}.values())
                whole.metadata = part.metadata | whole.metadata
                whole.system_prompt = whole.system_prompt or part.system_prompt
                whole.task, whole.group = whole.task or part.task, whole.group or part.group
                yield part.messages

        whole.messages = fold(histories())
        return whole

    def _store(self, logged: Trace, reader: str, place: str) -> None:
        finished = finish(logged, reader)
        trace = finished.trace
        for reason in finished.lost:
            self._tally.skip(place, reason)
        if not trace.messages and not trace.steps:
            self._tally.skip(place, "a trace has no messages")
            return
        body, tools = _serialised(trace)
        if self._redactor and self._redactor.suspects(body + tools):
            trace, masks = self._redactor.masked(trace)
            body, tools = _serialised(trace)
            self._db.executemany("INSERT OR IGNORE INTO masks VALUES (?)", zip(masks))
        self._offered += 1
        digest = hashlib.sha256(body.encode()).hexdigest()[:16]
        if (id := self._free_id(trace.trace_id or digest, digest)) is None:
            return
        *beginnings, history = accumulate(
            map(identity, trace.messages),
            lambda h, key: hash((h, key)),
            initial=hash(trace.trace_id),
        )
        self._db.executemany("INSERT OR IGNORE INTO beginnings VALUES (?)", zip(beginnings))
        may_go_on = not logged.steps and logged.reward is None
        cut = sum(bool(step.observation.metadata.get("cut")) for step in trace.steps)
        row = (
            *(id, digest, history if may_go_on else None),
            *(len(trace.steps), finished.unanswered, cut),
            *(pickle.dumps(self._schemas.learn(trace)), tools, body),
        )
        self._db.execute("INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _free_id(self, wanted: str, digest: str) -> str | None:
        """An id of the trace's own, or None if this very trace is here already."""
        while found := self._db.execute(
            "SELECT digest FROM traces WHERE id = ?", (wanted,)
        ).fetchone():
            if found[0] == digest:
                return None
            wanted += f"-{digest[:8]}"
        return wanted


def _serialised(trace: Trace) -> tuple[str, str]:
    return trace.model_dump_json(exclude={"trace_id", "tools"}), to_json(trace.tools).decode()
