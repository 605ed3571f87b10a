"""Codex: the rollouts in `~/.codex/sessions`, old and new, and `codex exec --json`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_core import Context, Decoder, Json, Message, Source, ToolCall, Trace
from wmo_traces.agent_logs.sessions import Sessions

_ROWS = ("session_meta", "response_item", "thread.started", "item.completed")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)


class Codex:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(
            isinstance(row, dict) and (row.get("type") in _ROWS or _is_old_header(row))
            for row in source.head()
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        return Sessions("codex").gather(sources, self._take)

    def _take(self, row: Json, sessions: Sessions) -> None:
        if header := _header(row):
            sessions.end_parts()  # what follows a resume may repeat them
            sessions.current = str(header.get("id") or header.get("thread_id") or "")
            sessions.add(None, self._prompt(header))
        elif messages := self._messages(row):
            stamp = row.get("timestamp")
            sessions.add(stamp and (sessions.current, stamp), messages)

    def _prompt(self, header: Json) -> list[Message]:
        prompt = (header.get("base_instructions") or {}).get("text") or header.get("instructions")
        return self._decode.messages(prompt, "system")

    def _messages(self, row: Json) -> list[Message]:
        if row.get("type") == "item.completed":
            return self._event(row["item"])
        if "payload" in row and row["type"] != "response_item":
            return []  # an `event_msg` echoes an item, and `compacted` repeats history
        item = row["payload"] if row.get("type") == "response_item" else row
        output = item.get("output")
        if isinstance(output, dict) and "success" in output:
            failed = output["success"] is False
            return [self._decode.result(output["content"], item["call_id"], failed)]
        messages = self._decode.messages(item)
        for message in messages:
            if message.role == "tool" and (code := self._exit_code(message.content)) is not None:
                message.is_error = code != 0
        return messages

    def _exit_code(self, output: str) -> Any:
        if output.startswith('{"output"') and isinstance(body := self._decode.json(output), dict):
            return (body.get("metadata") or {}).get("exit_code")
        found = _EXIT_CODE.search(output[:300].partition("\nOutput:")[0])
        return int(found[1]) if found else None

    def _event(self, item: Json) -> list[Message]:
        arguments: Any
        match item.get("type") or item.get("item_type"):
            case "agent_message" | "assistant_message":
                return [Message(role="assistant", content=item["text"])]
            case "command_execution":
                name, arguments = "shell", {"command": item["command"]}
                output = item.get("aggregated_output")
            case "file_change":
                name, arguments = "apply_patch", {"changes": item.get("changes")}
                output = item.get("status")
            case "mcp_tool_call":
                name, arguments = f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
                output = (item.get("result") or {}).get("content") or item.get("error")
            case "collab_tool_call":
                name, arguments = item["tool"], {"prompt": item.get("prompt")}
                output = item.get("agents_states")
            case "web_search":  # its results are not logged
                return self._decode.messages({**item, "type": "web_search_call"})
            case _:
                return []
        call = ToolCall.written(item["id"], name, arguments)
        failed = item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))
        result = self._decode.result(output, call.id, failed)
        return [Message(role="assistant", tool_calls=[call]), result]


def _is_old_header(row: Json) -> bool:
    return row.keys() - {"git", "cwd", "instructions"} == {"id", "timestamp"}


def _header(row: Json) -> Json | None:
    if row.get("type") in ("session_meta", "thread.started") or _is_old_header(row):
        return dict(row.get("payload", row))
    return None
