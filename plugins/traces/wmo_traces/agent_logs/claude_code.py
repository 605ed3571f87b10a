"""Claude Code: the files in `~/.claude/projects`, and `--output-format stream-json`."""

from collections.abc import Iterator, Sequence
from typing import Any

from wmo_core import Context, Decoder, Json, Source, Trace
from wmo_traces.agent_logs.sessions import Sessions

_SPEAKERS = ("user", "assistant")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")


class ClaudeCode:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(map(_is_typical, source.head()))

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        return Sessions("claude-code").gather(sources, self._take)

    def _take(self, row: Json, sessions: Sessions) -> None:
        if row["type"] in _SPEAKERS and not row.get("isMeta"):
            sessions.current = _session(row)
            messages = self._decode.messages({"role": row["type"], **row["message"]})
            sessions.add(row.get("uuid"), messages)


def _is_typical(row: Any) -> bool:
    if not isinstance(row, dict):
        return False
    if row.get("type") in _SPEAKERS:
        return isinstance(row.get("message"), dict)
    return row.get("type") in _BOOKKEEPING or {"type", "leafUuid"} <= row.keys()


def _session(row: Json) -> str:
    session = str(row.get("sessionId") or row.get("session_id") or "")
    if row.get("isSidechain") or row.get("parent_tool_use_id"):
        return f"{session}/{row.get('agentId') or row.get('parent_tool_use_id') or 'subagents'}"
    return session
