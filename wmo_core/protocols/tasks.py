"""Where tasks come from, and who scores an attempt at one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from wmo_core.data.tasks import Episode, Task, Verdict
from wmo_core.data.traces import Trace
from wmo_core.protocols.worlds import World

__all__ = ["Judge", "Tasks"]


class Judge(Protocol):
    def judge(self, task: Task, episode: Episode) -> Verdict | float:
        """How well the episode did the task, from 0 to 1."""


class Tasks(Protocol):
    def mine(self, world: World) -> list[Task]:
        """A task for each turn of the world's successful traces in which tools were called."""

    def load(self, path: Path) -> list[Task]:
        """The tasks in a file, or a `UsageError` that names the line at fault."""

    def rewarded(self, world: World) -> Iterator[tuple[Trace, Task, bool]]:
        """Each trace with a reward, the task that it was set, and whether it succeeded.

        The task holds nothing of what the trace's agent did, so a judge can be checked on it.
        """
