"""From the rows of a chat log to traces."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from wmo_core import Json, Message, Source, Trace
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tools import decode_tools
from wmo_traces.fields import as_dict
from wmo_traces.readers.chat.rows import api_call_of, history_of, is_message, rows_of

_CONVERSATION_IDS = (
    *("conversation_id", "conversationId", "session_id", "sessionId"),
    *("thread_id", "threadId", "trace_id"),
)
_ROW_IDS = ("id", "uuid", "timestamp", "created_at")


def read_chat_log(source: Source, chains: Mapping[int, str]) -> Iterator[Trace]:
    """A file's traces. `chains` names, by row number, the conversations of chained responses."""
    single_messages: dict[str, list[Json]] = {}  # by conversation
    for number, row in enumerate(rows_of(source)):
        with source.skipping(row.line):
            if is_message(row.value):
                single_messages.setdefault(_conversation_id(row.value), []).append(row.value)
                continue
            trace = _trace(row.value, chains.get(number))
            if trace.messages:
                yield trace
            else:
                source.skip(row.line, "a record has no messages")
    for conversation_id, messages in single_messages.items():
        for conversation in _split_at_restarts(messages):
            yield Trace(trace_id=conversation_id, messages=decode_messages(conversation))


def _trace(row: Any, chain: str | None) -> Trace:
    request, response = api_call_of(row)
    history = history_of(request)
    messages = decode_messages(request | {"messages": history} if history else request)
    if prompt := request.get("system_prompt"):
        messages.insert(0, Message(role="system", content=prompt))
    if response:
        messages += decode_messages(response, "assistant")
    reward = request.get("reward")
    task = request.get("task")
    task_id = request.get("task_id")
    kept = {key: request[key] for key in ("id", "model", "trial") if key in request}
    return Trace(
        trace_id=chain or _conversation_id(request),
        messages=messages,
        tools=decode_tools(request.get("tools") or request.get("functions")),
        reward=reward if isinstance(reward, int | float) else None,
        task=task if isinstance(task, str) else None,
        group=None if task_id is None else str(task_id),
        metadata=as_dict(request.get("metadata")) | kept,
    )


def _conversation_id(row: Json) -> str:
    for key in _CONVERSATION_IDS:
        if isinstance(row.get(key), str | int):
            return str(row[key])
    return ""


def _split_at_restarts(messages: list[Json]) -> list[list[Json]]:
    """Split single messages wherever a conversation opens again as the first did.

    The opening is the system prompt or, if there is none, the first three messages.
    """
    opening = messages[:1] if messages[0].get("role") == "system" else messages[:3]
    conversations: list[list[Json]] = [[]]
    seen: set[str] = set()
    for position, message in enumerate(messages):
        if message.get("role") != "tool" and message.keys() & _ROW_IDS:
            text = json.dumps(message)
            if text in seen:
                continue  # written again after a resume
            seen.add(text)
        if position > 0 and messages[position : position + len(opening)] == opening:
            conversations.append([])
        conversations[-1].append(message)
    return conversations
