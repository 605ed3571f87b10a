"""Where tasks come from, and who scores an attempt at one."""

from pathlib import Path
from typing import Protocol

from wmo_core.data.tasks import Episode, Task, Verdict
from wmo_core.protocols.worlds import World

__all__ = ["Judge", "Tasks"]


class Judge(Protocol):
    def judge(self, task: Task, episode: Episode) -> Verdict | float:
        """How well the episode did the task, from 0 to 1."""


class Tasks(Protocol):
    def mine(self, world: World) -> list[Task]:
        """A task for each turn of the world's successful traces in which tools were called."""

    def load(self, path: Path) -> list[Task]: ...
