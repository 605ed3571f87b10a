"""Which parent next, and which proposer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from wmo_core import CandidateRecord
from wmo_search.plan import Options
from wmo_search.run import passed_screening


@dataclass(frozen=True)
class Node:
    """A possible parent. Higher is better, in `score` and in each of `tasks`.

    `lower` names the tasks whose scores were negated for that.
    """

    id: str
    score: float
    tasks: Mapping[str, float]
    lower: frozenset[str] = frozenset()


def parents(nodes: Sequence[Node], options: Options, rng: Random) -> list[str]:
    """The parents of the next round, by the chosen strategy. Ties go to the earlier node."""
    ranked = sorted(nodes, key=lambda node: -node.score)
    best, count = ranked[0], options.frontier_k
    match options.frontier:
        case "argmax":
            return [best.id]
        case "top_k":
            return [node.id for node in ranked[:count]]
        case "epsilon_greedy":
            return [(rng.choice(nodes) if rng.random() < options.epsilon else best).id]
        case "softmax":
            weights = {n.id: math.exp((n.score - best.score) / options.temperature) for n in ranked}
            return _draw(weights, count, rng)
        case "pareto_per_task":
            return _draw(_tasks_won(ranked, options.task_floor), count, rng) or [best.id]


def proposer(specs: Sequence[str], records: Sequence[CandidateRecord], rng: Random) -> str:
    """Each proposer once, and from then on by Thompson sampling of how often each does well."""

    def promise(spec: str) -> float:
        good = [passed_screening(r) for r in records if r.proposer == spec]
        return rng.betavariate(1 + sum(good), 1 + len(good) - sum(good)) if good else math.inf

    return max(specs, key=promise)


def _tasks_won(ranked: Sequence[Node], floor: float) -> dict[str, float]:
    reporting = [node for node in ranked if node.tasks]
    won: dict[str, set[str]] = {node.id: set() for node in reporting}
    for task in reporting[0].tasks if reporting else ():
        if all(task in node.tasks for node in reporting):
            best = max(node.tasks[task] for node in reporting)
            if best > floor or task in reporting[0].lower:
                for node in reporting:
                    if node.tasks[task] == best:
                        won[node.id].add(task)
    for node in reversed(reporting):
        others = [tasks for name, tasks in won.items() if name != node.id]
        if all(any(task in tasks for tasks in others) for task in won[node.id]):
            del won[node.id]
    return {name: len(tasks) for name, tasks in won.items()}


def _draw(weights: Mapping[str, float], count: int, rng: Random) -> list[str]:
    """Without replacement: the first to finish in a race of exponential clocks."""
    clocks = {name: rng.expovariate(weight) for name, weight in weights.items() if weight > 0}
    return sorted(clocks, key=clocks.__getitem__)[:count]
