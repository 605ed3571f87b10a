"""The built-in ways to choose the next parent. Ties go to the older candidate."""

import math
from collections.abc import Mapping, Sequence

from wmo_core import Contender, ParentChoice


def argmax(choice: ParentChoice) -> str:
    return _best_first(choice)[0].id


def top_k(choice: ParentChoice) -> str:
    best = _best_first(choice)[: choice.options.frontier_k]
    return best[choice.proposals % len(best)].id


def epsilon_greedy(choice: ParentChoice) -> str:
    if choice.rng.random() < choice.options.epsilon:
        return choice.rng.choice(choice.contenders).id
    return argmax(choice)


def softmax(choice: ParentChoice) -> str:
    ranked, temperature = _best_first(choice), choice.options.temperature
    highest = ranked[0].score
    return _draw({one.id: math.exp((one.score - highest) / temperature) for one in ranked}, choice)


def pareto_per_task(choice: ParentChoice) -> str:
    """A contender that is best at some task, with a chance that grows with the tasks it wins."""
    with_tasks = [contender for contender in _best_first(choice) if contender.tasks]
    won = _without_the_redundant(_tasks_won(with_tasks, choice.options.task_floor))
    if not won:
        return argmax(choice)
    return _draw({name: len(tasks) for name, tasks in won.items()}, choice)


def _best_first(choice: ParentChoice) -> list[Contender]:
    return sorted(choice.contenders, key=lambda contender: -contender.score)


def _tasks_won(contenders: Sequence[Contender], floor: float) -> dict[str, set[str]]:
    """For each contender, the tasks that all have run and on which none has a higher score."""
    won: dict[str, set[str]] = {contender.id: set() for contender in contenders}
    if not contenders:
        return won
    for task in set.intersection(*(set(contender.tasks) for contender in contenders)):
        highest = max(contender.tasks[task] for contender in contenders)
        if highest <= floor and task not in contenders[0].negated:
            continue  # to fail no worse than the others is no win
        for contender in contenders:
            if contender.tasks[task] == highest:
                won[contender.id].add(task)
    return won


def _without_the_redundant(won: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """From the worst up, leave out each contender whose every task is won by another as well."""
    kept = dict(won)
    for name in reversed(list(won)):
        won_by_others = {task for other in kept if other != name for task in kept[other]}
        if won[name] <= won_by_others:
            del kept[name]
    return kept


def _draw(weights: Mapping[str, float], choice: ParentChoice) -> str:
    """Draw an order by weight, and give a round's nth proposal the nth name in it.

    Sorting by exponential waiting times is a weighted draw without replacement.
    """
    waits = {name: choice.rng.expovariate(weight) for name, weight in weights.items() if weight > 0}
    drawn = sorted(waits, key=lambda name: waits[name])[: choice.options.frontier_k]
    return drawn[choice.proposals_in_round % len(drawn)]
