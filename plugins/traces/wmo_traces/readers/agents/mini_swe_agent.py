"""mini-swe-agent's trajectories. A command is a native call, or a fenced block in the reply."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_core import Json, Message, Source, ToolCall, Trace
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tool_logs import logged_result

_COMMAND = re.compile(
    r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```|<((?:mswea_)?bash_\w+)>(.*?)</\2>", re.DOTALL
)
_RETURN_CODE = re.compile(r'(?:<returncode>|\{\s*"returncode": )(-?\d+)')


class MiniSweAgentReader:
    def recognises(self, source: Source) -> bool:
        return any(_is_typical(row) for row in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            yield from _read_file(source)


def _is_typical(row: Any) -> bool:
    if isinstance(row, list):
        return any(_is_typical(entry) for entry in row if isinstance(entry, dict))
    if not isinstance(row, dict):
        return False
    if str(row.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    if row.get("role") == "user":
        return "<returncode>" in str(row.get("content"))[:50]
    return isinstance(row.get("messages"), list) and _is_typical(row["messages"][:8])


def _read_file(source: Source) -> Iterator[Trace]:
    """A record is a run, or a list of messages, or in the oldest files a single message."""
    conversations: list[list[Json]] = []  # of single messages
    for record in source.records():
        row = record.value
        with source.skipping(record.line):
            if "role" in row:
                if not conversations or row["role"] == "system":
                    conversations.append([])
                conversations[-1].append(row)
            elif isinstance(row, list):
                yield _trace({"messages": row})
            else:
                yield _trace(row)
    for messages in conversations:
        with source.skipping(1):
            yield _trace({"messages": messages})


def _trace(run: Json) -> Trace:
    messages = _messages(run["messages"])
    status = (run.get("info") or {}).get("exit_status")
    return Trace(
        trace_id="",
        messages=messages,
        group=run.get("instance_id"),
        metadata={"exit_status": status} if status else {},
    )


def _messages(entries: list[Json]) -> list[Message]:
    """The conversation. A command written as text becomes a call, and its answer a result."""
    messages = []
    unanswered = 0  # commands that the last reply wrote as text
    for entry in entries:
        extra = entry.get("extra") or {}
        if entry.get("role") == "exit":
            continue
        for message in decode_messages(entry):
            if message.role == "assistant" and message.tool_calls:
                unanswered = 0
            elif message.role == "assistant":
                message.tool_calls = _written_calls(message.content, extra)
                unanswered = len(message.tool_calls)
            elif message.role == "user" and unanswered and not extra.get("interrupt_type"):
                message = logged_result(message.content)
                unanswered -= 1
            if message.role == "tool":
                message.is_error = _has_failed(message.content, extra)
            messages.append(message)
    return messages


def _written_calls(reply: str, extra: Json) -> list[ToolCall]:
    if "actions" in extra:
        commands = [action["command"] for action in extra["actions"]]
    else:
        commands = [(fenced or tagged).strip() for fenced, _, tagged in _COMMAND.findall(reply)]
        if len(commands) != 1:  # the agent refuses any other number
            return []
    return [ToolCall(name="bash", arguments={"command": command}) for command in commands]


def _has_failed(output: str, extra: Json) -> bool:
    """Whether the return code, as logged or else as shown to the model, is other than 0."""
    found = _RETURN_CODE.search(output[:300])
    shown = int(found[1]) if found else 0
    return bool(extra.get("returncode", shown))
