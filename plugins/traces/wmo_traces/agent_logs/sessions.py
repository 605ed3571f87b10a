"""Gather a log of events, one a line, into conversations."""

import re
import sqlite3
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence

from wmo_core import Json, Message, Source, ToolCall, Trace

_TABLE = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000;
CREATE TABLE rows (id INTEGER PRIMARY KEY, session);
"""
_MOST_HELD = 1000
# Agents put their own notes to the model in user messages. Those, and commands, are no task.
_INJECTED = re.compile(r"<|# AGENTS\.md|Caveat:|This session is being continued|/\w+$")
_WRITERS = {
    **dict.fromkeys(("user", "assistant"), "claude-code"),
    **dict.fromkeys(("response_item", "item.completed", "function_call"), "codex"),
    **dict.fromkeys(("session", "message_end"), "pi"),
}


class Sessions:
    """A resumed or forked session copies the rows of its parent, and then continues that trace.

    `current` is the session that rows belong to: `ID`, or `ID/AGENT` for a subagent.
    """

    def __init__(self, agent: str) -> None:
        self.current, self._agent = "", agent
        self._ready: list[Trace] = []
        self._rows = sqlite3.connect("", check_same_thread=False)  # a log may have millions
        self._rows.executescript(_TABLE)
        weakref.finalize(self, self._rows.close)
        self._continues: dict[str, str] = {}
        self._held: dict[str, list[Message]] = {}
        self._count = 0

    def gather(
        self, sources: Sequence[Source], take: Callable[[Json, "Sessions"], None]
    ) -> Iterator[Trace]:
        """Hand each row to `take`. A long conversation comes in parts, which `Ingest` joins."""
        for source in sources:
            for number, record in enumerate(source.records()):
                # A file with no header goes on from the last, unless its header was broken.
                if not number and record.line > 1:
                    self.current = ""
                with source.skipping(record.line):
                    if (writer := _writer(record.value)) in (None, self._agent):
                        take(record.value, self)
                    else:
                        source.skip(record.line, f"a row of {writer} needs a file of its own")
                if self._count > _MOST_HELD:
                    self.end_parts()
                yield from self._ready
                self._ready.clear()
            self.end_parts()
            yield from self._ready
            self._ready.clear()

    def add(self, row_id: Hashable, messages: list[Message]) -> None:
        """A row is added only once, if it has an id."""
        session = self._continues.get(self.current, self.current)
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

    def end_parts(self) -> None:
        held, self._held, self._count = self._held, {}, 0
        for session, messages in held.items():
            asked = (m.content for m in messages if m.role == "user")
            task = next((text for text in asked if not _INJECTED.match(text)), None)
            if messages:
                group = session.partition("/")[0] or None
                self._ready.append(
                    Trace(trace_id=session, messages=messages, task=task, group=group)
                )


def _writer(row: Json) -> str | None:
    """Each reader passes over kinds of row that it does not know, and so would lose another's."""
    kind = row.get("type")
    return "pi" if kind == "message" and "message" in row else _WRITERS.get(str(kind))


def _call_key(call: ToolCall) -> Hashable:
    return call.id, call.name, repr(call.arguments)
