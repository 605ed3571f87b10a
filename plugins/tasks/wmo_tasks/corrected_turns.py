"""Make a task of a trace that a person failed, to be judged by what they said of it."""

from collections.abc import Sequence

from wmo_core import Message, Task, ToolCall, ToolSpec, Trace
from wmo_tasks.departures import departure, last_to_act
from wmo_tasks.episodes import original_task
from wmo_tasks.failed_turns import guard_against_doing_less, writes_that_worked
from wmo_tasks.faults import assertion_of_note
from wmo_tasks.labels import Correction
from wmo_tasks.tool_roles import ToolRoles
from wmo_tasks.traces import conversation, turn_at, turns_of
from wmo_tasks.turns import task_at


def right_calls_task(
    base: Task,
    messages: Sequence[Message],
    correction: Correction,
    tools: Sequence[ToolSpec],
    no_call_requests: Sequence[set[str]],
) -> Task | None:
    """The turn that departs from the person's calls, or None if the trace made just those."""
    given = correction.expected or []
    base = _with_left_out_arguments(base, given, tools)
    found = departure(base, messages, given, correction.message)
    if found is None:
        return None
    task = task_at(base, messages, found.turn, {})
    task.expected, task.optional = found.due, found.later
    if not found.due:
        request = messages[: found.turn.start + 1]
        guard_against_doing_less(task, request, found.turn.reply, no_call_requests)
    return task


def noted_task(
    base: Task,
    messages: Sequence[Message],
    correction: Correction,
    no_call_requests: Sequence[set[str]],
) -> Task | None:
    """The turn that went wrong, for a model to judge by the person's note."""
    turns = turns_of(messages)
    if not turns or not correction.note:
        return None
    pointed_at = None if correction.message is None else turn_at(messages, correction.message)
    turn = pointed_at or last_to_act(base, turns)
    task = task_at(base, messages, turn, {})
    task.gold = [assertion_of_note(correction.note)]
    guard_against_doing_less(task, messages[: turn.start + 1], turn.reply, no_call_requests)
    return task


def right_calls_episode(
    base: Task, trace: Trace, roles: ToolRoles, correction: Correction, tools: Sequence[ToolSpec]
) -> Task | None:
    """The whole conversation, which must make the writes before the mistake, and the person's."""
    given, messages = correction.expected or [], conversation(trace)
    base = _with_left_out_arguments(base, given, tools)
    found = departure(base, messages, given, correction.message)
    if found is None:
        return None
    earlier = [turn for turn in turns_of(messages) if turn.start < found.turn.start]
    made_rightly = [
        call.model_copy(update={"id": ""})
        for turn in earlier
        for call in writes_that_worked(turn, base.harmless or [])
    ]
    task = original_task(base, trace, roles)
    task.label, task.harmless = "failed", base.harmless
    task.expected = [*made_rightly, *found.due, *found.later]
    task.optional = found.unjudged
    return task if task.instruction else None


def noted_episode(
    base: Task,
    trace: Trace,
    roles: ToolRoles,
    correction: Correction,
    no_call_requests: Sequence[set[str]],
) -> Task | None:
    """The whole conversation, for a model to judge by the person's note."""
    task, messages = original_task(base, trace, roles), conversation(trace)
    if not task.instruction or not correction.note:
        return None
    task.label, task.gold = "failed", [assertion_of_note(correction.note)]
    guard_against_doing_less(task, messages, messages, no_call_requests)
    return task


def _with_left_out_arguments(
    base: Task, calls: Sequence[ToolCall], tools: Sequence[ToolSpec]
) -> Task:
    """Free text or a required argument that the person left out may be anything."""
    written = {f"{call.name}.{name}" for call in calls for name in call.arguments}
    called = {call.name for call in calls}
    unwritten = [name for name in base.free_text or [] if name not in written]
    required = [
        f"{tool.name}.{name}" for tool in tools for name in tool.parameters.get("required", [])
    ]
    left_out = [
        name
        for name in [*unwritten, *required]
        if name not in written and name.rpartition(".")[0] in called
    ]
    return base.model_copy(update={"exempt": sorted({*base.exempt, *left_out})})
