"""Choose the traces that are worth repeating, and cut them into tasks."""

from collections.abc import Iterator

from wmo_core import Task, Trace, UsageError, World
from wmo_tasks.episodes import episode_task, task_as_set
from wmo_tasks.groups import regrouped
from wmo_tasks.tool_use import tool_use
from wmo_tasks.turns import turn_tasks


class Mine:
    """A world's traces. One succeeded if it has no reward, or one of at least `min_reward`."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        self._name = world.name
        self.traces = list(world.traces())
        self.use = tool_use(world.tools, self.traces)
        full_marks = max([1.0, *(t.reward for t in self.traces if t.reward is not None)])
        self.min_reward = full_marks if min_reward is None else min_reward

    def successful(self, trace: Trace) -> bool:
        return trace.reward is None or trace.reward >= self.min_reward

    def turns(self) -> list[Task]:
        good = filter(self.successful, self.traces)
        return self._finished([task for trace in good for task in turn_tasks(trace, self.use)])

    def episodes(self) -> list[Task]:
        """Trials of one task become one task, with a successful trial as its reference."""
        tasks: dict[str, Task] = {}
        for trace in sorted(self.traces, key=self.successful, reverse=True):
            if task := episode_task(trace, self.use, successful=self.successful(trace)):
                tasks.setdefault(task.task_id, task)
        return self._finished(list(tasks.values()))

    def rewarded(self) -> Iterator[tuple[Trace, Task, bool]]:
        for trace in self.traces:
            if trace.reward is not None:
                yield trace, task_as_set(trace, self.use), self.successful(trace)

    def _finished(self, tasks: list[Task]) -> list[Task]:
        if tasks:
            return regrouped(tasks)
        if not any(map(self.successful, self.traces)):
            raise UsageError(
                f'no trace of the world "{self._name}" has a reward of {self.min_reward:g} or '
                "more. Lower the bar with wmo tasks --min-reward X, or write a tasks file."
            )
        raise UsageError(
            f'in the successful traces of the world "{self._name}", no tool call follows a '
            "user's message. Add traces that call tools, or write a tasks file."
        )
