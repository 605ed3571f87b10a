"""The `Tasks` service."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import Context, Task, Trace, World
from wmo_tasks.files import read_tasks
from wmo_tasks.mining import Mine


class TaskService:
    class Options(BaseModel):
        min_reward: float | None = Field(default=None, allow_inf_nan=False)

    def __init__(self, context: Context) -> None:
        self._context = context

    def mine(self, world: World) -> list[Task]:
        return Mine(world, self._context.options.min_reward).turns()

    def load(self, path: Path) -> list[Task]:
        return read_tasks(path, lambda message: self._context.log.warning(message))

    def rewarded(self, world: World) -> Iterator[tuple[Trace, Task, bool]]:
        return Mine(world, self._context.options.min_reward).rewarded()
