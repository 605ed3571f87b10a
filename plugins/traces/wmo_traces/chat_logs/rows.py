"""The rows of a chat log: whole conversations, API calls, or single messages."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from wmo_core import Decoder, Json, Message, Source, Trace

_REQUESTS = ("request", "request_body", "body", "params", "kwargs")
_RESPONSES = ("response", "response_body", "completion")
_LISTS = ("messages", "input", "conversation", "history", "items")
_EXPORTS = ("data", "conversations", "rows", "logs")
_CONVERSATION_IDS = (
    *("conversation_id", "conversationId", "session_id", "sessionId"),
    *("thread_id", "threadId", "trace_id"),
)
_ROW_IDS = ("id", "uuid", "timestamp", "created_at")


class ChatLog:
    def __init__(self, decode: Decoder) -> None:
        self._decode = decode

    def halves(self, row: Any) -> tuple[Json, Json]:
        """A row's request and its response. Either may be empty."""
        if isinstance(row, list):
            return {"messages": row}, {}
        if not isinstance(row, dict):
            return {}, {}
        request, response = self._under(row, _REQUESTS), self._under(row, _RESPONSES)
        return row | request, self._under(response, ("body",)) or response

    def items(self, row: Any) -> list[Json]:
        """The messages and Responses items that a row holds, as logged."""
        if is_message(row):
            return [row]
        request, response = self.halves(row)
        choices = request.get("choices") or response.get("choices") or []
        replies = [*(choice.get("message") for choice in choices), response]
        lists = [self._history(request), request.get("output"), response.get("output"), replies]
        return [i for found in lists if isinstance(found, list) for i in found if is_message(i)]

    def traces(self, source: Source, chains: Mapping[int, str]) -> Iterator[Trace]:
        """`chains` names the conversation of each row that belongs to a chain of responses."""
        loose: dict[str, list[Json]] = {}
        for number, (line, row) in enumerate(rows_of(source)):
            with source.skipping(line):
                if is_message(row):
                    loose.setdefault(_conversation(row), []).append(row)
                elif (trace := self._trace(row, chains.get(number))).messages:
                    yield trace
                else:
                    source.skip(line, "a record has no messages")
        for conversation, rows in loose.items():
            for run in _runs(rows):
                yield Trace(trace_id=conversation, messages=self._decode.messages(run))

    def _trace(self, row: Any, chain: str | None) -> Trace:
        request, response = self.halves(row)
        history = self._history(request)
        messages = self._decode.messages(request | {"messages": history} if history else request)
        if prompt := request.get("system_prompt"):
            messages.insert(0, Message(role="system", content=prompt))
        reward, group = request.get("reward"), request.get("task_id")
        return Trace(
            trace_id=chain or _conversation(request),
            messages=messages + (self._decode.messages(response, "assistant") if response else []),
            tools=self._decode.tools(request.get("tools") or request.get("functions")),
            reward=reward if isinstance(reward, int | float) else None,
            task=task if isinstance(task := request.get("task"), str) else None,
            group=None if group is None else str(group),
            metadata=(notes if isinstance(notes := request.get("metadata"), dict) else {})
            | {key: request[key] for key in ("id", "model", "trial") if key in request},
        )

    def _history(self, request: Json) -> list[Any]:
        lists = (self._decode.json(request[key]) for key in _LISTS if key in request)
        return next((found for found in lists if isinstance(found, list)), [])

    def _under(self, row: Json, keys: tuple[str, ...]) -> Json:
        values = (self._decode.json(row[key]) for key in keys if key in row)
        return next((value for value in values if isinstance(value, dict)), {})


def rows_of(source: Source) -> Iterator[tuple[int, Any]]:
    return ((record.line, row) for record in source.records() for row in unwrapped(record.value))


def unwrapped(record: Any) -> list[Any]:
    """The rows of an export such as `{"data": [...]}`, or the message that a log line wraps."""
    if not isinstance(record, dict) or record.keys() & {"role", *_LISTS, *_REQUESTS}:
        return [record]
    if is_message(record.get("message")):
        return [record | record["message"]]
    return next((record[key] for key in _EXPORTS if isinstance(record.get(key), list)), [record])


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return bool(value.keys() & {"content", "parts", "tool_calls", "function_call"})
    kind = str(value.get("type"))
    return kind.endswith(("_call", "_call_output")) or (kind == "reasoning" and "summary" in value)


def _conversation(row: Json) -> str:
    ids = (row.get(key) for key in _CONVERSATION_IDS)
    return next((str(id) for id in ids if isinstance(id, str | int)), "")


def _runs(rows: list[Json]) -> list[list[Json]]:
    """Single messages, split where a conversation opens again as the first did."""
    runs: list[list[Json]] = [[]]
    seen: set[str] = set()
    opening = rows[: 1 if rows[0].get("role") == "system" else 3]
    for at, row in enumerate(rows):
        if row.get("role") != "tool" and row.keys() & _ROW_IDS:
            if (text := json.dumps(row)) in seen:
                continue  # written again after a resume
            seen.add(text)
        if at and rows[at : at + len(opening)] == opening:
            runs.append([])
        runs[-1].append(row)
    return runs
