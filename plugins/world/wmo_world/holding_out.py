"""Choose traces to hold out, such that none of them gives its answers away to the rest."""

from collections.abc import Iterable
from itertools import takewhile

from wmo_core import Trace
from wmo_world.agents.clustering import linked_groups
from wmo_world.calls import digest
from wmo_world.sampling import group_of

_HELD_OUT_SHARE = 4  # one part in this many


def request_of(trace: Trace) -> str:
    """What the user had said by the first call, apart from case and spacing."""
    opening = takewhile(lambda message: not message.tool_calls, trace.messages)
    said = [message.content for message in opening if message.role == "user"]
    return " ".join(" ".join(said or [trace.task or ""]).casefold().split())


def tasks_among(traces: Iterable[Trace]) -> list[set[str]]:
    """The groups of each task. Trials of one request are one task, whatever a log calls them."""
    groups = []
    marks = []
    for trace in traces:
        if not trace.steps:
            continue
        groups.append(group_of(trace))
        marks.append(_marks_of(trace))
    tasks = []
    for indexes in linked_groups(marks):
        tasks.append({groups[index] for index in indexes})
    return tasks


def _marks_of(trace: Trace) -> list[str]:
    """What it may share with the other traces of its task."""
    marks = [f"group {group_of(trace)}"]
    if request := request_of(trace):
        marks.append(f"request {request}")
    return marks


def held_out(tasks: list[set[str]]) -> list[set[str]]:
    """A quarter of the tasks, which is the same each time."""
    shuffled = sorted(tasks, key=lambda groups: digest(min(groups)))
    return shuffled[: max(1, len(tasks) // _HELD_OUT_SHARE)]
