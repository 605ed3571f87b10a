"""Choose the traces that are worth repeating, and cut them into tasks."""

from wmo_core import Task, UsageError, World
from wmo_tasks.groups import regrouped
from wmo_tasks.turns import turn_tasks


def mine_turns(world: World, min_reward: float | None) -> list[Task]:
    bar = pass_mark(world) if min_reward is None else min_reward
    good = [trace for trace in world.traces() if trace.reward is None or trace.reward >= bar]
    if not good:
        raise UsageError(
            f'no trace of the world "{world.name}" has a reward of {bar:g} or more. '
            "Lower the bar with wmo tasks --min-reward X, or write a tasks file."
        )
    tasks = [task for trace in good for task in turn_tasks(trace, world.tools)]
    if not tasks:
        raise UsageError(
            f'in the successful traces of the world "{world.name}", no tool call follows a '
            "user's message. Add traces that call tools, or write a tasks file."
        )
    return regrouped(tasks)


def pass_mark(world: World) -> float:
    """Full marks: 1, or the best reward where the scale goes higher."""
    return max([1.0, *(trace.reward for trace in world.traces() if trace.reward is not None)])
