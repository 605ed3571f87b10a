"""Group failed traces by what was said to be wrong with them."""

import re

from pydantic import BaseModel

from wmo_core import Trace
from wmo_tasks.mining import Mine

_WITH_A_DIGIT = re.compile(r"[\w#$@.-]*\d(?:[\w.-]*\w)?")


class Finding(BaseModel):
    """Failed traces, by id, whose reasons differ only in ids and numbers."""

    name: str
    traces: list[str]


def findings(mine: Mine) -> list[Finding]:
    """The commonest first."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for trace in mine.traces:
        if mine.label(trace) == "failed":
            for reason in _reasons(mine, trace):
                groups.setdefault(_WITH_A_DIGIT.sub("N", reason), []).append(
                    (trace.trace_id, reason)
                )
    found = []
    for pattern, cases in groups.items():
        reasons = {reason for _, reason in cases}
        name = reasons.pop() if len(reasons) == 1 else pattern
        found.append(Finding(name=name, traces=[trace for trace, _ in cases]))
    return sorted(found, key=lambda finding: -len(finding.traces))


def _reasons(mine: Mine, trace: Trace) -> set[str]:
    reasons = {
        " ".join(found.reason.split()) or f"failed by {spec.rpartition('/')[2]}"
        for spec, found in mine.labels.of(trace).items()
        if found.score != 1
    }
    return reasons or {"failed by its recorded reward"}
