"""Turn a trace into a whole conversation, whose user a model plays."""

from collections.abc import Sequence
from importlib.resources import files

from pydantic import BaseModel

from wmo_core import Task, ToolCall, Trace, calls_in, parse
from wmo_tasks.tool_use import ToolUse
from wmo_tasks.traces import conversation, task_id

_BRIEF = files("wmo_tasks").joinpath("user-brief.txt").read_text(encoding="utf-8").strip()


class GroundTruth(BaseModel):
    """What a benchmark recorded about its own task, as readers keep it in a trace's metadata."""

    instruction: str | None = None
    expected_calls: list[ToolCall] | None = None
    expected_outputs: list[str] | None = None
    expected_assertions: list[str] | None = None


def task_as_set(trace: Trace, use: ToolUse) -> Task:
    """The task that the trace's agent faced, with only the benchmark's own word on success."""
    truth = parse(GroundTruth, trace.metadata, f"the metadata of the trace {trace.trace_id}")
    said = [m.content for m in conversation(trace) if m.role == "user"]
    # With one message and no brief, there is no user to play.
    played = bool(truth.instruction) or len(said) > 1
    quoted = "\n\n".join("> " + text.replace("\n", "\n> ") for text in said)
    instruction = truth.instruction or (_BRIEF.format(messages=quoted) if played else "".join(said))
    group = trace.group or trace.trace_id
    return Task(
        task_id=task_id("episode", group, instruction),
        instruction=instruction,
        conversation=played,
        group=group,
        expected=None if truth.expected_calls is None else _writes(truth.expected_calls, use),
        harmless=use.changes_nothing,
        outputs=truth.expected_outputs or [],
        gold=truth.expected_assertions or [],
        metadata={"closing_tools": use.hand_offs} if use.hand_offs else {},
    )


def episode_task(trace: Trace, use: ToolUse, *, successful: bool) -> Task | None:
    """A task judged by the benchmark's ground truth, or else by what a successful trace did."""
    task = task_as_set(trace, use)
    messages = conversation(trace)
    if successful:
        task.reference = (
            messages if task.conversation else [m for m in messages if m.role != "user"]
        )
        task.metadata = {**task.metadata, "trace": trace.trace_id}
    if task.expected is None and not task.outputs and not task.gold:
        made = [
            call.model_copy(update={"id": ""})
            for call, result in calls_in(task.reference)
            if not (result and result.is_error) and call.name not in use.idle + use.hand_offs
        ]
        if not made:
            return None
        # Where nothing was written, the reads are required, or doing nothing would pass.
        task.expected = _writes(made, use) or made
    return task if task.instruction else None


def _writes(calls: Sequence[ToolCall], use: ToolUse) -> list[ToolCall]:
    return [call for call in calls if call.name not in use.changes_nothing]
