"""Choose traces to hold out, such that none of them gives its answers away to the rest."""

from collections.abc import Iterable
from itertools import takewhile

from wmo_core import Trace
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
    tasks: dict[str, set[str]] = {}
    first_to_ask: dict[str, str] = {}
    for trace in (trace for trace in traces if trace.steps):
        group, request = group_of(trace), request_of(trace)
        own = tasks.setdefault(group, {group})
        other = tasks[first_to_ask.setdefault(request, group)] if request else own
        if other is not own:
            small, large = sorted([own, other], key=len)
            large |= small
            tasks.update(dict.fromkeys(small, large))
    return list({id(groups): groups for groups in tasks.values()}.values())


def held_out(tasks: list[set[str]]) -> list[set[str]]:
    shuffled = sorted(tasks, key=lambda groups: digest(min(groups)))
    return shuffled[: max(1, len(tasks) // _HELD_OUT_SHARE)]
