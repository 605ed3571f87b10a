"""A conversation, cut at each of the user's messages."""

import re
from dataclasses import dataclass
from datetime import date

from wmo_core import Message, ToolCall, steps_in


@dataclass(frozen=True)
class Turn:
    """What the user asked, the calls that followed, and the agent's last word."""

    request: str
    steps: list
    reply: str


def turns_in(messages):
    starts = [index for index, message in enumerate(messages) if message.role == "user"]
    ends = [*starts[1:], len(messages)]
    return [_turn(*messages[start:end]) for start, end in zip(starts, ends, strict=True)]


def turns_played(task, episode):
    """The turns of the task's history, and then those of the episode."""
    instruction = Message(role="user", content=task.instruction)
    return turns_in([*task.history, instruction, *episode.messages])


def turns_logged(rows):
    """The turns in messages of OpenAI's form."""
    return turns_in([message_of(row) for row in rows])


def message_of(row):
    calls = [
        ToolCall.written(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in row.get("tool_calls") or []
    ]
    return Message(
        role=row["role"],
        content=row.get("content") or "",
        tool_calls=calls,
        tool_call_id=row.get("tool_call_id"),
    )


def day_in(prompt):
    return date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", prompt)[0])


def _turn(request, *rest):
    said = [message.content for message in rest if message.role == "assistant"]
    return Turn(request.content, steps_in(rest), said[-1] if said else "")
