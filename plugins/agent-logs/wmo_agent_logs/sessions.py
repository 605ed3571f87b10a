"""Gather a log of events, one a line, into conversations."""

from collections.abc import Hashable, Iterator

from wmo_core import Message, Trace

_MOST_HELD = 5000
# Agents put their own notes to the model in user messages. None of these is the task.
_INJECTED = ("<", "# AGENTS.md", "Caveat:")


class Sessions:
    """A resumed or forked session copies the rows of its parent, and then continues that trace."""

    def __init__(self) -> None:
        self._owners: dict[int, str] = {}
        self._continues: dict[str, str] = {}
        self._held: dict[str, list[Message]] = {}
        self._count = 0

    def add(self, session: str, row_id: Hashable, messages: list[Message]) -> None:
        """`session` is `ID`, or `ID/AGENT` for a subagent. A row is added once, if it has an id."""
        session = self._continues.get(session, session)
        if row_id is not None:
            if (owner := self._owners.get(hash(row_id))) is not None:
                self._continues[session] = owner
                return
            self._owners[hash(row_id)] = session
        held = self._held.setdefault(session, [])
        for message in messages:
            # The calls of one reply are logged one a row.
            if message.tool_calls and not message.content and held and held[-1].role == "assistant":
                held[-1].tool_calls += message.tool_calls
            else:
                held.append(message)
        self._count += len(messages)

    def overflow(self) -> Iterator[Trace]:
        """What is held, once that is too much. `Ingest` joins the parts again."""
        if self._count > _MOST_HELD:
            yield from self.parts()

    def parts(self) -> Iterator[Trace]:
        held, self._held, self._count = self._held, {}, 0
        for session, messages in held.items():
            asked = (m.content for m in messages if m.role == "user")
            task = next((text for text in asked if not text.startswith(_INJECTED)), None)
            if messages:
                group = session.partition("/")[0] or None
                yield Trace(trace_id=session, messages=messages, task=task, group=group)
