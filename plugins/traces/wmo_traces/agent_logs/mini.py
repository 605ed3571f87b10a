"""mini-swe-agent's trajectories. A command is a native call, or a fenced block in the reply."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_core import Context, Decoder, Json, Message, Source, ToolCall, Trace

_COMMAND = re.compile(
    r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```|<((?:mswea_)?bash_\w+)>(.*?)</\2>", re.DOTALL
)
_RETURN_CODE = re.compile(r'(?:<returncode>|\{\s*"returncode": )(-?\d+)')


class MiniSweAgent:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(map(_is_typical, source.head()))

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            loose: list[list[Json]] = []  # the oldest files are a bare list of messages
            for record in source.records():
                with source.skipping(record.line):
                    if "role" in (row := record.value):
                        if not loose or row["role"] == "system":
                            loose.append([])
                        loose[-1].append(row)
                    else:
                        yield self._trace({"messages": row} if isinstance(row, list) else row)
            for messages in loose:
                with source.skipping(1):
                    yield self._trace({"messages": messages})

    def _trace(self, run: Json) -> Trace:
        messages: list[Message] = []
        typed = 0
        for entry in run["messages"]:
            extra = entry.get("extra") or {}
            for message in self._decode.messages(entry) if entry.get("role") != "exit" else []:
                if message.role == "assistant":
                    calls = [] if message.tool_calls else _typed_calls(message.content, extra)
                    message.tool_calls, typed = message.tool_calls + calls, len(calls)
                elif message.role == "user" and typed and not extra.get("interrupt_type"):
                    message, typed = self._decode.result(message.content), typed - 1
                if message.role == "tool":
                    found = _RETURN_CODE.search(message.content[:300])
                    message.is_error = bool(extra.get("returncode", found and int(found[1])))
                messages.append(message)
        status = (run.get("info") or {}).get("exit_status")
        return Trace(
            trace_id="",
            messages=messages,
            group=run.get("instance_id"),
            metadata={"exit_status": status} if status else {},
        )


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


def _typed_calls(reply: str, extra: Json) -> list[ToolCall]:
    if "actions" in extra:
        commands = [action["command"] for action in extra["actions"]]
    else:
        commands = [(fenced or tagged).strip() for fenced, _, tagged in _COMMAND.findall(reply)]
        commands = commands if len(commands) == 1 else []  # the agent refuses any other number
    return [ToolCall(name="bash", arguments={"command": command}) for command in commands]
