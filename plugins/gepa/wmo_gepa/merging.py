"""Find a candidate that wins tasks which the parent loses, and the ancestor that they share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from random import Random
from statistics import fmean

from gepa.gepa_utils import select_program_candidate_from_pareto_front

from wmo_core import Evidence


@dataclass(frozen=True)
class Match:
    """The `partner` wins `theirs` training tasks, and the parent `ours`."""

    partner: str
    ancestor: str
    ours: int
    theirs: int


def find_match(
    parent: str, evidence: Evidence, tried: Collection[str], rng: Random
) -> Match | None:
    """One from another branch, drawn by how many of the parent's losses it is best on."""
    own, line = _merits(parent, evidence), _lineage(parent, evidence)
    matches: list[Match] = []
    merits: list[Mapping[str, float]] = []
    for record in evidence.earlier:
        if record.status != "promising" or record.pruned or record.id in (*tried, *line):
            continue
        other = _merits(record.id, evidence)
        gaps = [other[task] - own[task] for task in own.keys() & other.keys()]
        ours, theirs = sum(gap < 0 for gap in gaps), sum(gap > 0 for gap in gaps)
        ancestor = next((name for name in _lineage(record.id, evidence) if name in line), parent)
        if ours and theirs and ancestor != parent:
            matches.append(Match(record.id, ancestor, ours, theirs))
            merits.append(other)
    fronts = {}
    for task in sorted(own):
        best = max((other[task] for other in merits if task in other), default=own[task])
        if best > own[task]:
            fronts[task] = {n for n, other in enumerate(merits) if other.get(task) == best}
    if not fronts:
        return None
    means = [fmean(other.values()) for other in merits]
    return matches[select_program_candidate_from_pareto_front(fronts, means, rng)]


def _merits(candidate: str, evidence: Evidence) -> dict[str, float]:
    """Its score on each task, signed so that more is better."""
    metrics = {outcome.task_id: outcome.metric for outcome in evidence.outcomes}
    return {
        task: -score if (metrics.get(task) or evidence.metric) == "min" else score
        for task, score in evidence.scores.get(candidate, {}).items()
    }


def _lineage(candidate: str, evidence: Evidence) -> list[str]:
    parents, line = {record.id: record.parent for record in evidence.earlier}, [candidate]
    while older := parents.get(line[-1]):
        line.append(older)
    return line
