"""Bring the tasks of a file up to date with their world, which may have been audited since."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wmo_core import Task, Trace, World, WorldInfo
from wmo_tasks.mining import Mine
from wmo_tasks.turns import judges_of_turn


@dataclass
class Completed:
    """`warnings` say what could not be mended."""

    tasks: list[Task] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Completer:
    def __init__(self, world: World, min_reward: float | None) -> None:
        self._world, self._info, self._min_reward = world, WorldInfo.of(world), min_reward

    def complete(self, tasks: Sequence[Task], *, for_recorded_agent: bool) -> Completed:
        done, lost, outdated = Completed(), 0, 0
        for task in map(self._with_the_worlds_defaults, tasks):
            if (trace := self._trace_of(task)) is None:
                lost += task.start is not None
                done.tasks.append(task)
            elif self._demands_a_mistake(task, trace):
                outdated += 1
            else:
                done.tasks.append(self._with_its_trace(task, trace))

        if outdated:
            done.warnings.append(
                f"left out {outdated:,} tasks that demand the calls of traces which have failed an "
                "audit since. To make tasks of those failures, cut them again: wmo tasks"
            )
        if lost:
            done.warnings.append(
                f"{lost:,} tasks start from a trace that {self._world.name} does not hold."
            )
        wanted = self._info.recorded_agent.variables.keys()
        lacking = sum(not wanted <= task.variables.keys() for task in done.tasks)
        if for_recorded_agent and lacking:
            done.warnings.append(
                f"{lacking:,} tasks lack some of the prompt's variables ({', '.join(wanted)}), "
                'and get those of one recorded prompt. Give each task its own "variables".'
            )
        return done

    @cached_property
    def _mine(self) -> Mine:
        return Mine(self._world, self._min_reward)

    @cached_property
    def _by_name(self) -> dict[str, Trace]:
        return {name: one for one in self._mine.traces for name in (one.trace_id, one.start)}

    def _with_the_worlds_defaults(self, task: Task) -> Task:
        return task.with_defaults(free_text=self._info.free_text, unordered=self._info.unordered)

    def _trace_of(self, task: Task) -> Trace | None:
        """The trace that a task names as its start, or else the one that it was cut from."""
        if task.start:
            return self._by_name.get(task.start)
        if "trace" not in task.metadata:
            return None
        trace = self._by_name.get(str(task.metadata["trace"]))
        said = [message.content for message in trace.messages] if trace else []
        return trace if task.conversation or task.instruction in said else None

    def _demands_a_mistake(self, task: Task, trace: Trace) -> bool:
        failed_an_audit = trace.reward is None and self._mine.label(trace) == "failed"
        return failed_an_audit and _imitates(task)

    def _with_its_trace(self, task: Task, trace: Trace) -> Task:
        about, judgements = self._mine.about(trace), self._mine.labels.of(trace)
        changes = {
            "start": about.start,
            "variables": about.variables | task.variables,
            "system_prompt": task.system_prompt or about.system_prompt,
        }
        task = task.model_copy(update=changes)
        if _imitates(task) and trace.reward is None:
            task.label = about.label
        if task.label in ("passed", "failed") and judgements:
            failed = task.label == "failed"
            whole = [spec for spec, found in judgements.items() if failed or found.score == 1]
            of_turn = judges_of_turn(len(task.history), judgements, failed=failed)
            task.judges = list(
                dict.fromkeys(task.judges + (whole if task.conversation else of_turn))
            )
            task.metadata = about.metadata | task.metadata
        return task


def _imitates(task: Task) -> bool:
    """Whether it expects what its trace did. A conversation with no label has a ground truth."""
    return bool(task.reference) and (task.label is not None or not task.conversation)
