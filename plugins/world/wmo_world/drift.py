"""Tell whether a world's traces all start in one state, as a benchmark's do, or drift."""

from collections import Counter
from collections.abc import Mapping, Sequence

from wmo_core import Trace, WorldInfo
from wmo_world.calls import calls_of
from wmo_world.reach import Reach
from wmo_world.volatile import TIME, day_in

# One record that changed is no drift, among at least this many of its tool that did not.
_MANY_RECORDS = 10


def shows_time_passing(traces: Sequence[Trace], info: WorldInfo, reach: Reach) -> bool:
    """Whether the traces name different starting states, or took place on different days."""
    if len({str(trace.metadata.get("start")) for trace in traces}) > 1:
        return True
    prompts = {trace.system_prompt for trace in traces}
    dated = [day_in(" ".join((info.variables_of(text) or {}).values())) for text in prompts]
    stamped = [stamp for trace in traces for stamp in stamps_of(trace, reach)]
    days = ({day.date() for day in dated if day}, {stamp[:10] for stamp in stamped})
    return any(len(found) > 1 for found in days)


def stamps_of(trace: Trace, reach: Reach) -> list[str]:
    """The times that writes gave themselves: in a field named for it, and seen nowhere before."""
    stamps, seen = [], ""
    for call in calls_of(trace.steps):
        seen += " ".join(call.values)
        if reach.writes(call) and isinstance(call.value, dict):
            stamps += [
                found[0]
                for field, value in call.value.items()
                if field.lower().endswith(("at", "timestamp")) and isinstance(value, str)
                if (found := TIME.match(value)) and value not in seen
            ]
        else:
            seen += call.result
    return stamps


def records_drift(changed: Counter[str], records: Mapping[str, int]) -> bool:
    """`changed` counts, by tool, the reads that differed between traces before any write."""
    if changed.total() != 1:
        return bool(changed)
    [tool] = changed
    return records[tool] < _MANY_RECORDS
