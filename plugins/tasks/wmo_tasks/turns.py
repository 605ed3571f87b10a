"""Cut a trace at each user message that tool calls follow."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from wmo_core import Message, Task, ToolCall, Trace, calls_in
from wmo_tasks.tool_use import ToolUse
from wmo_tasks.traces import conversation, task_id


def turn_tasks(trace: Trace, use: ToolUse) -> Iterator[Task]:
    messages = conversation(trace)
    answered = _without_unanswered_calls(messages)
    cuts = [index for index, message in enumerate(messages) if message.role == "user"]
    for start, end in pairwise([*cuts, len(messages)]):
        turn = messages[start + 1 : end]
        if not any(message.tool_calls for message in turn):
            continue
        expected, optional = required_and_optional(turn, use.idle)
        yield Task(
            task_id=task_id("turn", trace.trace_id, start, messages[start].content),
            instruction=messages[start].content,
            group=trace.group or trace.trace_id,
            history=[message for message in answered[:start] if message],
            expected=expected,
            optional=optional,
            harmless=use.harmless,
            reference=turn,
            metadata={"trace": trace.trace_id},
        )


def required_and_optional(
    turn: Sequence[Message], idle: Sequence[str]
) -> tuple[list[ToolCall], list[ToolCall]]:
    """A call is optional if its tool does nothing, or if it failed and a later try succeeded."""
    required: list[ToolCall] = []
    optional: list[ToolCall] = []
    succeeds_later: set[str] = set()
    for call, result in reversed(calls_in(turn)):
        failed = result is not None and result.is_error
        needless = call.name in idle or (failed and call.name in succeeds_later)
        (optional if needless else required).append(call.model_copy(update={"id": ""}))
        if result is not None and not failed:
            succeeds_later.add(call.name)
    return required[::-1], optional[::-1]


def _without_unanswered_calls(messages: Sequence[Message]) -> list[Message | None]:
    """Endpoints refuse a history in which a call has no result. None marks an emptied message."""
    unanswered = {id(call) for call, result in calls_in(messages) if result is None}
    kept: list[Message | None] = []
    for message in messages:
        calls = [call for call in message.tool_calls if id(call) not in unanswered]
        if len(calls) == len(message.tool_calls):
            kept.append(message)
        elif calls or message.content:
            kept.append(message.model_copy(update={"tool_calls": calls}))
        else:
            kept.append(None)
    return kept
