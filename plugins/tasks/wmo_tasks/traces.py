"""What both ways of cutting need from a trace."""

import hashlib
import json

from wmo_core import ActionKind, Message, ToolCall, Trace


def conversation(trace: Trace) -> list[Message]:
    """The trace's messages. One that holds only a task and steps is told as messages."""
    messages = trace.messages or _told(trace)
    if trace.task and not any(message.role == "user" for message in messages):
        return [Message(role="user", content=trace.task), *messages]
    return messages


def task_id(mode: str, *facts: object) -> str:
    """The same whenever the trace is cut again, and unlike any word that a prompt may hold."""
    return f"{mode}-{hashlib.blake2b(json.dumps(facts).encode(), digest_size=6).hexdigest()}"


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
