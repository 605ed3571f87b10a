"""Group failed traces by what was said to be wrong with them."""

import re
from collections import defaultdict

from pydantic import BaseModel

from wmo_core import Trace
from wmo_tasks.mining import Miner

_WITH_A_DIGIT = re.compile(r"[\w#$@.-]*\d(?:[\w.-]*\w)?")


class Finding(BaseModel):
    """Failed traces, by id, whose reasons differ only in ids and numbers."""

    name: str
    traces: list[str]


def findings(miner: Miner) -> list[Finding]:
    """The findings, commonest first. Where reasons differ, the name has N for each id or number."""
    traces: dict[str, list[str]] = defaultdict(list)
    reasons: dict[str, set[str]] = defaultdict(set)
    for trace in miner.traces:
        if miner.label(trace) != "failed":
            continue
        for reason in _reasons(miner, trace):
            pattern = _WITH_A_DIGIT.sub("N", reason)
            traces[pattern].append(trace.trace_id)
            reasons[pattern].add(reason)
    found = []
    for pattern, wordings in reasons.items():
        name = wordings.pop() if len(wordings) == 1 else pattern
        found.append(Finding(name=name, traces=traces[pattern]))
    return sorted(found, key=lambda finding: -len(finding.traces))


def _reasons(miner: Miner, trace: Trace) -> set[str]:
    reasons = {
        " ".join(found.reason.split()) or f"failed by {spec.rpartition('/')[2]}"
        for spec, found in miner.labels.of(trace).items()
        if found.score != 1
    }
    return reasons or {"failed by its recorded reward"}
