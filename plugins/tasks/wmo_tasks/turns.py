"""Cut a trace that went well at each user message that tool calls follow."""

import re
from collections.abc import Iterator, Mapping, Sequence

from wmo_core import Message, Task, ToolCall, calls_in
from wmo_tasks.labels import Judgement
from wmo_tasks.traces import Turn, task_id, turns_of

_QUOTATION = re.compile(r'["“„«]([^"“”«»]+)["“”»]')


def turn_tasks(
    base: Task,
    messages: Sequence[Message],
    idle: Sequence[str],
    judgements: Mapping[str, Judgement],
) -> Iterator[Task]:
    """A task for each turn with calls, which expects the calls that were recorded."""
    if judgements:
        turns = _turns_to_imitate(messages)
    else:
        turns = [turn for turn in turns_of(messages) if turn.calls]
    answered = _without_unanswered_calls(messages)
    for turn in turns:
        task = _task_after(answered, base, messages[turn.start].content, turn, judgements)
        task.expected, task.optional = required_and_optional(turn.reply, idle)
        task.reference = list(turn.reply)
        quoted = _quoted_arguments(task)
        task.free_text = [name for name in task.free_text or [] if name not in quoted]
        yield task


def _turns_to_imitate(messages: Sequence[Message]) -> list[Turn]:
    """Of a conversation that a judge passed: each turn with calls, and the one after the last.

    There the job is done, so a write would be wrong.
    """
    turns = [turn for turn in turns_of(messages) if turn.reply]
    acting = [turn for turn in turns if turn.calls]
    if not acting:
        return turns[-1:]
    afterwards = [turn for turn in turns if turn.start > acting[-1].start]
    return [*acting, *afterwards[:1]]


def task_at(
    base: Task, messages: Sequence[Message], turn: Turn, judgements: Mapping[str, Judgement]
) -> Task:
    """The turn as a task that expects no call yet, with the audit's judges that can check it."""
    answered = _without_unanswered_calls(messages)
    return _task_after(answered, base, messages[turn.start].content, turn, judgements)


def _task_after(
    messages: Sequence[Message | None],
    base: Task,
    instruction: str,
    turn: Turn,
    judgements: Mapping[str, Judgement],
) -> Task:
    fields = {
        "task_id": task_id("turn", base.metadata["trace"], turn.start, instruction),
        "instruction": instruction,
        "history": list(filter(None, messages[: turn.start])),
        "judges": judges_of_turn(turn.start, judgements, failed=base.label == "failed"),
    }
    return base.model_copy(update=fields)


def judges_of_turn(start: int, judgements: Mapping[str, Judgement], *, failed: bool) -> list[str]:
    """The judges that passed the conversation up to this turn's end, or that blame this turn."""
    return [
        spec
        for spec, found in judgements.items()
        if start in found.right_turns or (failed and start == found.wrong_turn)
    ]


def required_and_optional(
    turn: Sequence[Message], idle: Sequence[str]
) -> tuple[list[ToolCall], list[ToolCall]]:
    """A call is optional if its tool does nothing, or if it failed and a later try succeeded."""
    required: list[ToolCall] = []
    optional: list[ToolCall] = []
    succeeds_later: set[str] = set()
    for call, result in reversed(calls_in(turn, inner=True)):
        failed = result is not None and result.is_error
        without_id = call.model_copy(update={"id": ""})
        if call.name in idle or (failed and call.name in succeeds_later):
            optional.append(without_id)
        else:
            required.append(without_id)
        if result is not None and not failed:
            succeeds_later.add(call.name)
    return required[::-1], optional[::-1]


def _quoted_arguments(task: Task) -> set[str]:
    """The arguments of writes whose very words the user gave in quotation marks."""
    writes = [call for call in task.expected or [] if call.name not in (task.harmless or [])]
    if not writes:
        return set()
    said = " ".join([*(m.content for m in task.history if m.role == "user"), task.instruction])
    quotations = {text.strip() for text in _QUOTATION.findall(said)}
    quoted = set()
    for call in writes:
        for name, value in call.arguments.items():
            if isinstance(value, str) and value.strip() in quotations:
                quoted.add(f"{call.name}.{name}")
    return quoted


def _without_unanswered_calls(messages: Sequence[Message]) -> list[Message | None]:
    """Each message, or None in its place. Endpoints refuse a history with a call and no result."""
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
