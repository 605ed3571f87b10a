"""Recorded steps as tasks for the world's own model."""

from collections.abc import Callable
from heapq import nsmallest

from wmo_core import Action, Message, Session, Step, Task, ToolCall, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.model.examples import call_text, clipped
from wmo_world.sampling import group_of

_MOST = 400


def fidelity_tasks(world: World, has_rule: Callable[[Action, Session], bool]) -> list[Task]:
    """The steps that would reach the model if their own trace had never been recorded."""
    sources: dict[bytes, str | None] = {}
    for trace in world.traces(messages=False):
        for call in calls_of(trace.steps):
            if sources.setdefault(call.key, group_of(trace)) != group_of(trace):
                sources[call.key] = None
    tasks = []
    numbered = enumerate(world.traces(messages=False))
    for number, trace in nsmallest(_MOST, numbered, key=lambda pair: digest(str(pair[0]))):
        for index, call in enumerate(calls_of(trace.steps)):
            earlier = trace.steps[:index]
            if not (call.tool and call.is_reliable and sources.pop(call.key, None)):
                continue
            if not has_rule(call.action, Session(id="", history=earlier)):
                task = Task(
                    task_id=f"{number}:{index}",
                    instruction=clipped(call_text(call.action)),
                    group=group_of(trace),
                    history=[m for n, step in enumerate(earlier) for m in _as_messages(step, n)],
                    reference=_as_messages(trace.steps[index], index),
                    metadata={"task": trace.task},
                )
                tasks.append(task)
        if len(tasks) >= _MOST:
            break
    return tasks


def _as_messages(step: Step, number: int) -> list[Message]:
    call, name = Call(step.action, step.observation), f"call_{number}"
    made = ToolCall(
        id=name, name=call.tool, arguments=step.action.arguments, unparsed=step.action.content
    )
    return [
        Message(role="assistant", tool_calls=[made]),
        Message(
            role="tool", content=call.result, tool_call_id=name, is_error=step.observation.is_error
        ),
    ]
