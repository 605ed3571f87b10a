"""Traces held on disk until all are read, so that repeats can be dropped in constant memory."""

import hashlib
import io
import pickle
import sqlite3
import tempfile
import weakref
from array import array
from collections.abc import Iterator

from pydantic_core import to_json

from wmo_core import Json, Message, Trace
from wmo_traces.finishing import finish
from wmo_traces.folding import beginnings, fold
from wmo_traces.redaction import Redactor
from wmo_traces.schemas import Schemas
from wmo_traces.tally import Tally

FORMAT = 1

_TABLES = """
PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000;
CREATE TABLE parts (reader, id, place, trace);
CREATE INDEX parts_by_id ON parts (reader, id);
CREATE TABLE traces (
    id UNIQUE, digest, history, beginnings, steps, unanswered, cut, undefined, start
);
CREATE TABLE continued (history INTEGER PRIMARY KEY);
CREATE TABLE masks (mask PRIMARY KEY);
"""
_HISTORIES_AT_ONCE = 500_000


class Spool:
    """A `Reading`. A trace that is only the beginning of another is a repeat of it."""

    def __init__(self, tally: Tally, redactor: Redactor | None) -> None:
        self._tally, self._redactor = tally, redactor
        self._schemas = Schemas()
        self._offered = 0
        self._db = sqlite3.connect("", check_same_thread=False)  # a file that deletes itself
        self._db.executescript(_TABLES)
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (it outlives this)
        self._texts = io.BufferedRandom(file, 1 << 18)
        weakref.finalize(self, self._db.close)
        weakref.finalize(self, file.close)  # with no flush, which a full disk fails

    def add(self, trace: Trace, reader: str) -> None:
        if trace.trace_id and not _is_whole(trace):
            place = self._tally.place.encode(errors="replace")
            row = reader, trace.trace_id, place, pickle.dumps(trace)
            self._db.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)
        else:
            self._store(trace, reader, self._tally.place)

    def close(self) -> None:
        """Join the parts of each conversation, drop the repeats, and count."""
        firsts = "SELECT reader, id, place FROM parts GROUP BY reader, id ORDER BY min(rowid)"
        for reader, id, place in self._db.execute(firsts):
            self._store(self._joined(reader, id), reader, place.decode())
        self._texts.flush()
        self._drop_continued()
        sums = "SELECT count(*), total(steps), total(unanswered), total(cut) FROM traces"
        totals, names = self._tally.totals, ("traces", "steps", "unanswered", "cut")
        totals.update(dict(zip(names, map(int, self._db.execute(sums).fetchone()), strict=True)))
        totals["duplicates"] = self._offered - totals["traces"]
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

    def lines(self) -> Iterator[bytes]:
        """Each trace as a line of JSON, with the schemas that were inferred from all of them."""
        return self._redactor.swept(self._lines()) if self._redactor else self._lines()

    def _lines(self) -> Iterator[bytes]:
        inferred = {tool.name: to_json(tool) for tool in self._schemas.tools()}
        query = "SELECT id, undefined, start FROM traces ORDER BY rowid"
        for id, undefined, start in self._db.execute(query):
            self._texts.seek(start)
            body, tools = self._texts.readline(), self._texts.readline()
            specs = filter(None, [tools[1:-2], *(inferred[n] for n in pickle.loads(undefined))])
            fields = FORMAT, to_json(id), body[1:-2], b",".join(specs)
            yield b'{"format":%d,"trace_id":%b,%b,"tools":[%b]}\n' % fields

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
        if not trace.messages:
            self._tally.skip(place, "a trace has no messages")
            return
        self._offered += 1
        trace, body, tools = self._serialised(trace)
        digest = hashlib.sha256(body).hexdigest()[:16]
        # A row's own id names its trace, but joins it to no other: two files may both count from 1.
        id = self._free_id(trace.trace_id or str(trace.metadata.get("id") or digest), digest)
        if id is None:
            return
        *earlier, history = beginnings(trace.trace_id, trace.messages)
        cut = sum(bool(step.observation.metadata.get("cut")) for step in trace.steps)
        row = (
            *(id, digest, None if _is_whole(logged) else history, array("q", earlier).tobytes()),
            *(len(trace.steps), finished.unanswered, cut, pickle.dumps(self._schemas.learn(trace))),
        )
        start = self._texts.tell()
        self._db.execute("INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, start))
        self._texts.writelines((body, b"\n", tools, b"\n"))

    def _serialised(self, trace: Trace) -> tuple[Trace, bytes, bytes]:
        """The trace without its secrets, the JSON of most of it, and the JSON of its tools."""
        body, tools = _as_json(trace)
        if self._redactor and (self._redactor.suspects(body) or self._redactor.suspects(tools)):
            trace, masks = self._redactor.masked(trace)
            self._db.executemany("INSERT OR IGNORE INTO masks VALUES (?)", zip(masks))
            body, tools = _as_json(trace) if masks else (body, tools)
        return trace, body, tools

    def _free_id(self, wanted: str, digest: str) -> str | None:
        """An id of the trace's own, or None if this very trace is here already."""
        query = "SELECT digest FROM traces WHERE id = ?"
        while found := self._db.execute(query, (wanted,)).fetchone():
            if found[0] == digest:
                return None
            wanted += f"-{digest[:8]}"
        return wanted

    def _drop_continued(self) -> None:
        rows = self._db.execute("SELECT history FROM traces WHERE history IS NOT NULL")
        while histories := {history for (history,) in rows.fetchmany(_HISTORIES_AT_ONCE)}:
            for (earlier,) in self._db.execute("SELECT beginnings FROM traces"):
                if found := histories.intersection(array("q", earlier)):
                    self._db.executemany("INSERT OR IGNORE INTO continued VALUES (?)", zip(found))
        self._db.execute("DELETE FROM traces WHERE history IN continued")


def _is_whole(trace: Trace) -> bool:
    return bool(trace.steps) or trace.reward is not None


def _as_json(trace: Trace) -> tuple[bytes, bytes]:
    return to_json(trace, exclude={"trace_id", "tools"}), to_json(trace.tools)
