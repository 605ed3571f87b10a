"""Gather a log of events, one a line, into conversations."""

import re
import sqlite3
import weakref
from collections.abc import Hashable, Iterator

from wmo_core import Message, ToolCall, Trace

_TABLE = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000;
CREATE TABLE rows (id INTEGER PRIMARY KEY, session);
"""
_MOST_HELD = 1000
# Agents put their own notes to the model in user messages. Those, and commands, are no task.
_INJECTED = re.compile(r"<|# AGENTS\.md|Caveat:|/\w+$")


class Sessions:
    """A resumed or forked session copies the rows of its parent, and then continues that trace."""

    def __init__(self) -> None:
        self._rows = sqlite3.connect("", check_same_thread=False)  # a log may have millions
        self._rows.executescript(_TABLE)
        weakref.finalize(self, self._rows.close)
        self._continues: dict[str, str] = {}
        self._held: dict[str, list[Message]] = {}
        self._count = 0

    def add(self, session: str, row_id: Hashable, messages: list[Message]) -> None:
        """`session` is `ID`, or `ID/AGENT` for a subagent. A row is added once, if it has an id."""
        session = self._continues.get(session, session)
        said = tuple((m.content, m.tool_call_id, *map(_call_key, m.tool_calls)) for m in messages)
        if row_id and (owner := self._owner(hash((row_id, said)), session)) is not None:
            self._continues[session] = owner
            return
        held = self._held.setdefault(session, [])
        for message in messages:
            # The calls of one reply are logged one a row.
            if message.tool_calls and not message.content and held and held[-1].role == "assistant":
                held[-1].tool_calls += message.tool_calls
            else:
                held.append(message)
        self._count += len(messages)

    def _owner(self, row: int, session: str) -> str | None:
        """The session that had this row first, or None if the row is new."""
        if self._rows.execute("INSERT OR IGNORE INTO rows VALUES (?, ?)", (row, session)).rowcount:
            return None
        return str(
            self._rows.execute("SELECT session FROM rows WHERE id = ?", (row,)).fetchone()[0]
        )

    def overflow(self) -> Iterator[Trace]:
        """What is held, once that is too much. `Ingest` joins the parts again."""
        if self._count > _MOST_HELD:
            yield from self.parts()

    def parts(self) -> Iterator[Trace]:
        held, self._held, self._count = self._held, {}, 0
        for session, messages in held.items():
            asked = (m.content for m in messages if m.role == "user")
            task = next((text for text in asked if not _INJECTED.match(text)), None)
            if messages:
                group = session.partition("/")[0] or None
                yield Trace(trace_id=session, messages=messages, task=task, group=group)


def _call_key(call: ToolCall) -> Hashable:
    return call.id, call.name, repr(call.arguments)
