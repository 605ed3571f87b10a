"""The `Tasks` service."""

from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import Context, Task, World
from wmo_tasks.files import read_tasks
from wmo_tasks.mining import mine_turns


class TaskService:
    class Options(BaseModel):
        min_reward: float | None = Field(default=None, allow_inf_nan=False)

    def __init__(self, context: Context) -> None:
        self._min_reward = context.options.min_reward

    def mine(self, world: World) -> list[Task]:
        return mine_turns(world, self._min_reward)

    def load(self, path: Path) -> list[Task]:
        return read_tasks(path)
