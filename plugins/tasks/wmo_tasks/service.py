"""The `Tasks` service."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import Context, Task, Trace, World
from wmo_tasks.files import read_tasks
from wmo_tasks.mining import Miner


class TaskService:
    class Options(BaseModel):
        min_reward: float | None = Field(default=None, allow_inf_nan=False)

    def __init__(self, context: Context) -> None:
        self._context = context

    def mine(self, world: World) -> list[Task]:
        return self.mine_with_cautions(world)[0]

    def mine_with_cautions(self, world: World) -> tuple[list[Task], list[str]]:
        miner = Miner(world, self._context.options.min_reward)
        tasks = miner.turns()
        for note in miner.notes():
            self._context.say(note)
        return tasks, miner.cautions(tasks)

    def load(self, path: Path) -> list[Task]:
        return read_tasks(path, lambda message: self._context.log.warning(message))

    def rewarded(self, world: World) -> Iterator[tuple[Trace, Task, bool]]:
        return Miner(world, self._context.options.min_reward).rewarded()


def min_reward(context: Context, given: float | None = None) -> float | None:
    """The least reward that passes a trace, by a flag or else by `[service.tasks]`."""
    flags = {"min_reward": given}
    options = context.settings.options("service", "tasks", TaskService.Options, flags)
    assert isinstance(options, TaskService.Options)
    return options.min_reward
