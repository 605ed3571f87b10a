"""Recorded steps as tasks for the world's own model."""

from collections.abc import Callable
from heapq import nsmallest

from wmo_core import Action, Message, Session, Step, Task, ToolCall, Trace, World
from wmo_world.calls import calls_of, digest
from wmo_world.model.examples import call_text, clipped
from wmo_world.sampling import group_of

_MOST = 400


def fidelity_tasks(world: World, has_rule: Callable[[Action, Session], bool]) -> list[Task]:
    """The steps that would reach the model if their own trace had never been recorded."""
    unused = _calls_of_one_group(world)
    numbered = enumerate(world.traces(messages=False))
    shuffled = nsmallest(_MOST, numbered, key=lambda pair: digest(str(pair[0])))
    tasks = []
    for number, trace in shuffled:
        for index, call in enumerate(calls_of(trace.steps)):
            if not call.tool or not call.is_reliable or call.key not in unused:
                continue
            unused.remove(call.key)
            if not has_rule(call.action, Session(id="", history=trace.steps[:index])):
                tasks.append(_task(f"{number}:{index}", trace, index))
        if len(tasks) >= _MOST:
            break
    return tasks


def _calls_of_one_group(world: World) -> set[bytes]:
    """The keys of the calls that the traces of no other group could answer."""
    first_group: dict[bytes, str] = {}
    shared = set()
    for trace in world.traces(messages=False):
        for call in calls_of(trace.steps):
            if first_group.setdefault(call.key, group_of(trace)) != group_of(trace):
                shared.add(call.key)
    return first_group.keys() - shared


def _task(task_id: str, trace: Trace, index: int) -> Task:
    """The task of giving the result of the trace's step at this index."""
    history = []
    for number, earlier in enumerate(trace.steps[:index]):
        history += _as_messages(earlier, number)
    step = trace.steps[index]
    return Task(
        task_id=task_id,
        instruction=clipped(call_text(step.action)),
        group=group_of(trace),
        history=history,
        reference=_as_messages(step, index),
        metadata={"task": trace.task},
    )


def _as_messages(step: Step, number: int) -> list[Message]:
    action, result = step.action, step.observation
    call = ToolCall(
        id=f"call_{number}",
        name=action.name or "",
        arguments=action.arguments,
        unparsed=action.content,
    )
    return [
        Message(role="assistant", tool_calls=[call]),
        Message(
            role="tool", content=result.content, tool_call_id=call.id, is_error=result.is_error
        ),
    ]
