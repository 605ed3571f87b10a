"""Turn a trace into a whole conversation, whose user a model plays."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from wmo_core import Message, Task, ToolCall, Trace, calls_in
from wmo_tasks.failed_turns import guard_against_doing_less
from wmo_tasks.labels import Judgement
from wmo_tasks.tool_roles import ToolRoles
from wmo_tasks.traces import conversation, task_id
from wmo_tasks.truth import ground_truth

_BRIEF = files("wmo_tasks").joinpath("user-brief.txt").read_text(encoding="utf-8").strip()


def original_task(base: Task, trace: Trace, roles: ToolRoles) -> Task:
    """The task that the trace's agent faced, to be checked only by the benchmark's ground truth."""
    truth = ground_truth(trace.metadata, trace.trace_id)
    said = [m.content for m in conversation(trace) if m.role == "user"]
    if truth.instruction:
        instruction, is_conversation = truth.instruction, True
    elif len(said) > 1:
        instruction, is_conversation = _brief_for_the_user(said), True
    else:  # with one message and no brief, there is no user to play
        instruction, is_conversation = "".join(said), False
    fields = {
        "task_id": task_id("episode", base.group, instruction),
        "instruction": instruction,
        "conversation": is_conversation,
        "expected": truth.writes(roles.changes_nothing),
        "harmless": roles.changes_nothing,
        "outputs": truth.expected_outputs or [],
        "gold": truth.expected_assertions or [],
        "metadata": base.metadata | roles.as_metadata(),
        "label": None,  # the ground truth holds for any attempt, however this one went
    }
    return base.model_copy(update=fields)


def episode_task(
    base: Task,
    trace: Trace,
    roles: ToolRoles,
    judgements: Mapping[str, Judgement],
    no_call_requests: Sequence[set[str]],
) -> Task | None:
    """A task judged by the benchmark's ground truth, or else by the audit and the trace's calls."""
    task = original_task(base, trace, roles)
    if not task.instruction:
        return None
    messages = conversation(trace)
    if base.label != "failed":
        task.reference = [m for m in messages if task.conversation or m.role != "user"]
    if task.expected is not None or task.outputs or task.gold:
        return task

    task.label = base.label
    if base.label == "failed":
        task.judges = list(judgements)
        guard_against_doing_less(task, messages, messages, no_call_requests)
        return task if any(found.score != 1 for found in judgements.values()) else None
    task.judges = [spec for spec, found in judgements.items() if found.score == 1]
    task.expected = _calls_to_expect(task.reference, roles)
    return task if task.expected or task.judges else None


def _brief_for_the_user(said: Sequence[str]) -> str:
    """Instructions for the model that plays the user, which quote what the real one said."""
    quoted = ["> " + text.replace("\n", "\n> ") for text in said]
    return _BRIEF.format(messages="\n\n".join(quoted))


def _calls_to_expect(reference: Sequence[Message], roles: ToolRoles) -> list[ToolCall]:
    """The writes that worked. If there are none, the reads, or else doing nothing would pass."""
    worked = []
    for call, result in calls_in(reference, inner=True):
        failed = result is not None and result.is_error
        if not failed and call.name not in roles.idle and call.name not in roles.hand_offs:
            worked.append(call.model_copy(update={"id": ""}))
    writes = [call for call in worked if call.name not in roles.changes_nothing]
    return writes or worked
