"""What both ways of cutting need from a trace."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wmo_core import ActionKind, Message, Observation, ToolCall, Trace


@dataclass(frozen=True)
class Turn:
    """A user's message, at the place `start` of a conversation, and the `reply` up to the next."""

    start: int
    reply: Sequence[Message]

    @property
    def end(self) -> int:
        return self.start + 1 + len(self.reply)

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.reply for call in message.tool_calls]

    @property
    def asks(self) -> bool:
        """Whether the reply ends by asking the user something."""
        last = self.reply[-1].content if self.reply else ""
        return "?" in last or "\N{FULLWIDTH QUESTION MARK}" in last


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    starts = [place for place, message in enumerate(messages) if message.role == "user"]
    bounds = pairwise([*starts, len(messages)])
    return [Turn(start, messages[start + 1 : end]) for start, end in bounds]


def turns_worth_guarding(messages: Sequence[Message]) -> list[Turn]:
    """Of a conversation that a judge passed: each turn with calls, and the one after the last.

    There the job is done, so a write would be wrong. An earlier turn with no call is left out, as
    an agent may rightly get on with the job where the recorded one asked first.
    """
    turns = [turn for turn in turns_of(messages) if turn.reply]
    acting = [turn for turn in turns if turn.calls]
    if not acting:
        return turns[-1:]
    return acting + [turn for turn in turns if turn.start > acting[-1].start][:1]


def conversation(trace: Trace) -> list[Message]:
    """The trace's messages. One that holds only a task and steps is told as messages."""
    messages = [_flagged(message) for message in trace.messages or _told(trace)]
    if trace.task and not any(message.role == "user" for message in messages):
        return [Message(role="user", content=trace.task), *messages]
    return messages


def task_id(mode: str, *facts: object) -> str:
    """The same whenever the trace is cut again, and unlike any word that a prompt may hold."""
    return f"{mode}-{hashlib.blake2b(json.dumps(facts).encode(), digest_size=6).hexdigest()}"


def _flagged(message: Message) -> Message:
    """A result that says it is an error is one, whether or not the log has a flag for it."""
    unflagged = message.role == "tool" and not message.is_error
    if unflagged and Observation(content=message.content).failed:
        return message.model_copy(update={"is_error": True})
    return message


def _told(trace: Trace) -> list[Message]:
    messages = []
    for number, step in enumerate(trace.steps):
        action, seen = step.action, step.observation
        if action.kind == ActionKind.MESSAGE or not action.name:
            messages.append(Message(role="assistant", content=action.content or ""))
            continue
        call = ToolCall(id=f"call_{number}", name=action.name, arguments=action.arguments)
        messages += [
            Message(role="assistant", tool_calls=[call]),
            Message(
                role="tool", content=seen.content, tool_call_id=call.id, is_error=seen.is_error
            ),
        ]
    return messages
