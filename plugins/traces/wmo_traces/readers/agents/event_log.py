"""Gather a coding agent's log of events, one a line, into conversations."""

import pickle
import re
import sqlite3
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from wmo_core import Json, Message, Record, Source, Trace
from wmo_traces.readers.agents.rewrites import Rewrites
from wmo_traces.unread import unread_parts

_TABLE = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000;
CREATE TABLE rows (id INTEGER PRIMARY KEY, session);
CREATE TABLE resting (session PRIMARY KEY, rewrites);
"""
_MOST_HELD = 1000  # messages
# Agents put their own notes to the model in user messages. Those, and commands, are no task.
_INJECTED = re.compile(r"<|# AGENTS\.md|Caveat:|This session is being continued|/\w+$")
_AGENTS_BY_ROW_TYPE = {
    **dict.fromkeys(("user", "assistant"), "claude-code"),
    **dict.fromkeys(("response_item", "item.completed", "function_call"), "codex"),
    **dict.fromkeys(("session", "message_end"), "pi"),
}

RowReader = Callable[[Json, "EventLog"], None]


class EventLog:
    """The sessions in one agent's logs. For each row, `read_row` sets `session` and calls `add`.

    `session` is `ID`, or `ID/AGENT` for a subagent. A resumed or forked session copies the rows
    of its parent, and then continues that trace.
    """

    def __init__(self, agent: str, read_row: RowReader) -> None:
        self.session = ""
        self._agent = agent
        self._read_row = read_row
        self._on_disk = sqlite3.connect("", check_same_thread=False)  # for millions of rows
        self._on_disk.executescript(_TABLE)
        weakref.finalize(self, self._on_disk.close)
        self._parents: dict[str, str] = {}  # the session that each resumed one continues
        self._held: dict[str, list[Message]] = {}  # by session
        self._held_count = 0
        self._parts: list[Trace] = []
        self._rewrites: dict[str, Rewrites] = {}  # by session, in this file
        self._unread: list[str] = []  # the reasons to skip parts of the current row

    def traces(self, sources: Sequence[Source]) -> Iterator[Trace]:
        """Read the files. A long conversation comes in parts, which `Ingest` joins."""
        for source in sources:
            self._rewrites.clear()
            self._on_disk.execute("DELETE FROM resting")
            for number, record in enumerate(source.records()):
                # A file with no header goes on from the last, unless its header was broken.
                if number == 0 and record.line > 1:
                    self.session = ""
                self._read_record(record, source)
                if self._held_count > _MOST_HELD:
                    self._put_resting_sessions_away()
                    self.end_parts()
                yield from self._parts
                self._parts.clear()
            self.end_parts()
            yield from self._parts
            self._parts.clear()

    def add(self, row_id: Hashable, messages: list[Message], message_id: Hashable = None) -> None:
        """Add a row's messages to the current session, unless it had that row or message before."""
        session = self._parents.get(self.session, self.session)
        if row_id:
            earlier = self._session_that_had(_row_hash(row_id, messages), session)
            if earlier is not None:
                self._parents[session] = earlier
                return
        held = self._held.setdefault(session, [])
        for message in self._rewrites_of(session).new_among(messages, message_id, held):
            only_calls = message.tool_calls and not message.content
            if only_calls and held and held[-1].role == "assistant":
                held[-1].tool_calls += message.tool_calls  # a reply's calls are logged one a row
            else:
                held.append(message)
        self._held_count += len(messages)

    def check(self, logged: Any, messages: list[Message]) -> None:
        """Report any call or result that is in `logged`, and not in the messages read from it."""
        self._unread += unread_parts(logged, messages)

    def end_parts(self) -> None:
        """Make a part of a trace from the messages that are held for each session."""
        for session, messages in self._held.items():
            if messages:
                group = session.partition("/")[0] or None
                part = Trace(trace_id=session, messages=messages, task=_task(messages), group=group)
                self._parts.append(part)
        self._held = {}
        self._held_count = 0

    def _rewrites_of(self, session: str) -> Rewrites:
        if session not in self._rewrites:
            query = "SELECT rewrites FROM resting WHERE session = ?"
            found = self._on_disk.execute(query, (session,)).fetchone()
            self._rewrites[session] = pickle.loads(found[0]) if found else Rewrites()
        return self._rewrites[session]

    def _put_resting_sessions_away(self) -> None:
        """One file may hold any number of sessions, so only those at work stay in memory."""
        resting = self._rewrites.keys() - self._held.keys()
        rows = [(session, pickle.dumps(self._rewrites.pop(session))) for session in resting]
        self._on_disk.executemany("INSERT OR REPLACE INTO resting VALUES (?, ?)", rows)

    def _read_record(self, record: Record, source: Source) -> None:
        """A reader passes over rows of types that it does not know, and so would lose another's."""
        with source.skipping(record.line):
            writer = _agent_that_wrote(record.value)
            if writer is None or writer == self._agent:
                self._read_row(record.value, self)
            else:
                source.skip(record.line, f"a row of {writer} needs a file of its own")
        while self._unread:
            source.skip(record.line, self._unread.pop(0))

    def _session_that_had(self, row_hash: int, session: str) -> str | None:
        """The session that had this row first. A new row gives None, and becomes `session`'s."""
        insert = "INSERT OR IGNORE INTO rows VALUES (?, ?)"
        if self._on_disk.execute(insert, (row_hash, session)).rowcount:
            return None
        query = "SELECT session FROM rows WHERE id = ?"
        (earlier,) = self._on_disk.execute(query, (row_hash,)).fetchone()
        return str(earlier)


def _agent_that_wrote(row: Json) -> str | None:
    row_type = row.get("type")
    if row_type == "message" and "message" in row:
        return "pi"
    return _AGENTS_BY_ROW_TYPE.get(str(row_type))


def _row_hash(row_id: Hashable, messages: list[Message]) -> int:
    """A hash of a row's id and content, since a timestamp that serves as an id may recur."""
    parts: list[Hashable] = [row_id]
    for message in messages:
        parts.append((message.content, message.tool_call_id))
        for call in message.tool_calls:
            parts.append((call.id, call.name, repr(call.arguments)))
    return hash(tuple(parts))


def _task(messages: list[Message]) -> str | None:
    for message in messages:
        if message.role == "user" and not _INJECTED.match(message.content):
            return message.content
    return None
