"""Turn a trace into a whole conversation, whose user a model plays."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from wmo_core import Task, Trace, calls_in
from wmo_tasks.failed_turns import guard_against_doing_less
from wmo_tasks.labels import Judgement
from wmo_tasks.tool_use import ToolUse
from wmo_tasks.traces import conversation, task_id
from wmo_tasks.truth import ground_truth

_BRIEF = files("wmo_tasks").joinpath("user-brief.txt").read_text(encoding="utf-8").strip()


def task_as_set(about: Task, trace: Trace, use: ToolUse) -> Task:
    """The task that the trace's agent faced, with only the benchmark's own word on success."""
    truth = ground_truth(trace.metadata, trace.trace_id)
    said = [m.content for m in conversation(trace) if m.role == "user"]
    # With one message and no brief, there is no user to play.
    played = bool(truth.instruction) or len(said) > 1
    quoted = "\n\n".join("> " + text.replace("\n", "\n> ") for text in said)
    instruction = truth.instruction or (_BRIEF.format(messages=quoted) if played else "".join(said))
    closing = {"closing_tools": use.hand_offs} if use.hand_offs else {}
    own = {
        "task_id": task_id("episode", about.group, instruction),
        "instruction": instruction,
        "conversation": played,
        "expected": truth.writes(use.changes_nothing),
        "harmless": use.changes_nothing,
        "outputs": truth.expected_outputs or [],
        "gold": truth.expected_assertions or [],
        "metadata": about.metadata | closing,
        "label": None,  # the ground truth holds for any attempt, however this one went
    }
    return about.model_copy(update=own)


def episode_task(
    about: Task,
    trace: Trace,
    use: ToolUse,
    judgements: Mapping[str, Judgement],
    needing_no_call: Sequence[set[str]],
) -> Task | None:
    """A task judged by the benchmark's ground truth, or else by the audit and the trace's calls."""
    task = task_as_set(about, trace, use)
    if not task.instruction:
        return None
    messages = conversation(trace)
    if about.label != "failed":
        task.reference = [m for m in messages if task.conversation or m.role != "user"]
    if task.expected is not None or task.outputs or task.gold:
        return task

    task.label = about.label
    if about.label == "failed":
        task.judges = list(judgements)
        guard_against_doing_less(task, messages, messages, needing_no_call)
        return task if any(found.score != 1 for found in judgements.values()) else None
    task.judges = [spec for spec, found in judgements.items() if found.score == 1]
    made = [
        call.model_copy(update={"id": ""})
        for call, result in calls_in(task.reference)
        if not (result and result.is_error) and call.name not in use.idle + use.hand_offs
    ]
    # Where nothing was written, the reads are required, or doing nothing would pass.
    task.expected = [call for call in made if call.name not in use.changes_nothing] or made
    return task if made or task.judges else None
