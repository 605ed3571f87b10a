"""A trace as a conversation, and a conversation as turns."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from wmo_core import ActionKind, Message, Observation, Step, ToolCall, Trace, calls_in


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
        """Its calls, with those of sub-agents."""
        return [call for call, _ in calls_in(self.reply, inner=True)]

    @property
    def asks(self) -> bool:
        """Whether the reply ends by asking the user something."""
        last = self.reply[-1].content if self.reply else ""
        return "?" in last or "\N{FULLWIDTH QUESTION MARK}" in last

    def writes(self, harmless: Collection[str]) -> bool:
        """Whether it calls any tool but these."""
        return any(call.name not in harmless for call in self.calls)


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    starts = [place for place, message in enumerate(messages) if message.role == "user"]
    bounds = pairwise([*starts, len(messages)])
    return [Turn(start, messages[start + 1 : end]) for start, end in bounds]


def turn_at(messages: Sequence[Message], place: int) -> Turn | None:
    """The turn that holds this message. None if the user had not spoken by then."""
    return next((turn for turn in turns_of(messages) if turn.start <= place < turn.end), None)


def conversation(trace: Trace) -> list[Message]:
    """The trace's messages. If it holds only a task and steps, messages are made of those."""
    messages = [
        _with_error_flag(message) for message in trace.messages or _steps_as_messages(trace)
    ]
    if trace.task and not any(message.role == "user" for message in messages):
        return [Message(role="user", content=trace.task), *messages]
    return messages


def call_and_result(step: Step, call_id: str) -> list[Message]:
    """A step as two messages."""
    action, result = step.action, step.observation
    call = ToolCall(id=call_id, name=action.name or "", arguments=action.arguments)
    return [
        Message(role="assistant", tool_calls=[call]),
        Message(
            role="tool", content=result.content, tool_call_id=call_id, is_error=result.is_error
        ),
    ]


def task_id(mode: str, *facts: object) -> str:
    """The same whenever the trace is cut again, and unlike any word that a prompt may hold."""
    return f"{mode}-{hashlib.blake2b(json.dumps(facts).encode(), digest_size=6).hexdigest()}"


def _with_error_flag(message: Message) -> Message:
    """A result that says it is an error is one, whether or not the log has a flag for it."""
    unflagged = message.role == "tool" and not message.is_error
    if unflagged and Observation(content=message.content).failed:
        return message.model_copy(update={"is_error": True})
    return message


def _steps_as_messages(trace: Trace) -> list[Message]:
    messages = []
    for number, step in enumerate(trace.steps):
        if step.action.kind == ActionKind.MESSAGE or not step.action.name:
            messages.append(Message(role="assistant", content=step.action.content or ""))
        else:
            messages += call_and_result(step, f"call_{number}")
    return messages
