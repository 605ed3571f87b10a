"""Tell whether a world's traces all start in one state, as a benchmark's do, or drift."""

from collections import Counter
from collections.abc import Mapping, Sequence

from wmo_core import Trace, WorldInfo
from wmo_world.calls import Call, calls_of, last_word, words
from wmo_world.dependencies import Dependencies
from wmo_world.records import id_of, unwrapped
from wmo_world.volatile import TIME

# One record that changed is no drift, among at least this many of its tool that did not.
_MANY_RECORDS = 10
_PERSONAL = frozenset({"my", "me", "mine", "whoami"})


def starts_differ(traces: Sequence[Trace], info: WorldInfo, dependencies: Dependencies) -> bool:
    """Whether the traces name different starting states, users or days."""
    states = {str(trace.metadata.get("start")) for trace in traces}
    if len(states) > 1 or any(agent.variables for agent in info.agents):
        return True
    days: set[str] = set()
    for trace in traces:
        days.update(stamp[: len("2026-03-09")] for stamp in stamps_of(trace, dependencies))
    return len(days) > 1


def is_about_its_caller(call: Call) -> bool:
    """Whether it is like get_my_profile, whose answer is of no use to another trace."""
    return not _PERSONAL.isdisjoint(words(call.tool))


def stamps_of(trace: Trace, dependencies: Dependencies) -> list[str]:
    """The times that writes gave themselves: in a field named for it, and seen nowhere before."""
    stamps: list[str] = []
    results_read = ""
    ids_read = set()
    for call in calls_of(trace.steps):
        record = unwrapped(call.value)
        if not isinstance(record, dict):
            continue
        name = id_of(record)
        if not dependencies.writes(call):
            results_read += call.result
            ids_read.add(name)
        # An old record that was never read comes back with times that may be just as old.
        elif name not in call.values or name in ids_read:
            stamps += _new_stamps(call, results_read)
    return stamps


def _new_stamps(write: Call, results_read: str) -> list[str]:
    stamps = []
    for field, value in unwrapped(write.value).items():
        if last_word(field) not in ("at", "timestamp") or not isinstance(value, str):
            continue
        time = TIME.match(value)
        if time and value not in results_read and value not in write.values:
            stamps.append(time[0])
    return stamps


def records_drift(changed: Counter[str], records: Mapping[str, int]) -> bool:
    """Whether more reads differed between traces, before any write, than one among many.

    By tool, `changed` counts those reads, and `records` all the different calls.
    """
    if changed.total() != 1:
        return bool(changed)
    [tool] = changed
    return records[tool] < _MANY_RECORDS
