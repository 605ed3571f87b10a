"""Find a candidate that wins tasks which the parent loses, and the ancestor that they share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from random import Random
from statistics import fmean

from gepa.gepa_utils import select_program_candidate_from_pareto_front

from wmo_core import Evidence


@dataclass(frozen=True)
class Match:
    """A `partner` to merge with, and on how many training tasks each of the two is better."""

    partner: str
    ancestor: str
    parent_wins: int
    partner_wins: int


def find_match(
    parent: str, evidence: Evidence, tried: Collection[str], rng: Random
) -> Match | None:
    """One from another branch, drawn by how many of the parent's losses it is best on."""
    own_scores = _signed_scores(parent, evidence)
    matches = list(_matches(parent, evidence, tried))
    partner_scores = [_signed_scores(match.partner, evidence) for match in matches]
    # For each task on which the parent is beaten: the places in `matches` of those best at it.
    fronts = {}
    for task, own in sorted(own_scores.items()):
        best = max((scores[task] for scores in partner_scores if task in scores), default=own)
        if best > own:
            on_task = [scores.get(task) for scores in partner_scores]
            fronts[task] = {place for place, score in enumerate(on_task) if score == best}
    if not fronts:
        return None
    means = [fmean(scores.values()) for scores in partner_scores]
    drawn: int = select_program_candidate_from_pareto_front(fronts, means, rng)
    return matches[drawn]


def _matches(parent: str, evidence: Evidence, tried: Collection[str]) -> Iterator[Match]:
    """The promising candidates of other branches that both win and lose against the parent."""
    own, lineage = _signed_scores(parent, evidence), _lineage(parent, evidence)
    for record in evidence.earlier:
        if record.status != "promising" or record.pruned or record.id in (*tried, *lineage):
            continue
        shared = [name for name in _lineage(record.id, evidence) if name in lineage]
        if not shared or shared[0] == parent:  # a descendant has the parent's changes already
            continue
        other = _signed_scores(record.id, evidence)
        tasks = own.keys() & other.keys()
        parent_wins = sum(own[task] > other[task] for task in tasks)
        partner_wins = sum(other[task] > own[task] for task in tasks)
        if parent_wins and partner_wins:
            yield Match(record.id, shared[0], parent_wins, partner_wins)


def _signed_scores(candidate: str, evidence: Evidence) -> dict[str, float]:
    """Its score on each task, signed so that more is better."""
    metrics = {outcome.task_id: outcome.metric for outcome in evidence.outcomes}
    signed = {}
    for task, score in evidence.scores.get(candidate, {}).items():
        metric = metrics.get(task) or evidence.metric
        signed[task] = -score if metric == "min" else score
    return signed


def _lineage(candidate: str, evidence: Evidence) -> list[str]:
    """The candidate, its parent, and so on back to the baseline."""
    parents = {record.id: record.parent for record in evidence.earlier}
    lineage = [candidate]
    while parent := parents.get(lineage[-1]):
        lineage.append(parent)
    return lineage
