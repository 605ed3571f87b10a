"""Bring the tasks of a file up to date with their world, which may have been audited since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wmo_core import Task, Trace, World, WorldInfo
from wmo_tasks.labels import Judgement
from wmo_tasks.mining import Miner
from wmo_tasks.turns import judges_of_turn


@dataclass
class Completed:
    """Tasks that are up to date, and `warnings` about what could not be mended.

    `cautions` are for a verdict on these tasks.
    """

    tasks: list[Task] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


class Completer:
    """Adds to a file's tasks what their world knows: defaults, variables, labels and judges."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        self._world = world
        self._info = WorldInfo.of(world)
        self._min_reward = min_reward

    def complete(self, tasks: Sequence[Task], *, for_recorded_agent: bool) -> Completed:
        done = Completed()
        lost = outdated = overruled = 0
        of_a_trace: list[Task] = []
        for given in tasks:
            task = given.with_defaults(
                free_text=self._info.free_text, unordered=self._info.unordered
            )
            trace = self._trace_of(task)
            if trace is None:
                if task.start is not None:
                    lost += 1
                done.tasks.append(task)
            elif self._demands_a_mistake(task, trace):
                outdated += 1
            elif self._is_overruled(task, trace):
                overruled += 1
            else:
                done.tasks.append(self._with_its_trace(task, trace))
                of_a_trace.append(done.tasks[-1])

        if of_a_trace:
            done.cautions += self._miner.cautions(of_a_trace)
        if outdated:
            done.cautions.append(
                f"{outdated:,} tasks were left out, as their traces have failed an audit since. "
                "Nothing was measured on those mistakes."
            )
            done.warnings.append(
                f"left out {outdated:,} tasks that demand the calls of traces which have failed an "
                "audit since. To make tasks of those failures, cut them again: wmo tasks"
            )
        if overruled:
            done.warnings.append(
                f"left out {overruled:,} tasks of failures whose traces have been passed since. "
                "To have those traces guard what works, cut them again: wmo tasks"
            )
        if lost:
            done.warnings.append(
                f"{lost:,} tasks start from a trace that {self._world.name} does not hold."
            )
        wanted = self._info.recorded_agent.variables.keys()
        lacking = [task for task in done.tasks if wanted - task.variables.keys()]
        if for_recorded_agent and lacking:
            done.warnings.append(
                f"{len(lacking):,} tasks lack some of the prompt's variables "
                f"({', '.join(wanted)}), "
                'and get those of one recorded prompt. Give each task its own "variables".'
            )
        return done

    @cached_property
    def _miner(self) -> Miner:
        return Miner(self._world, self._min_reward)

    @cached_property
    def _by_name(self) -> dict[str, Trace]:
        """The world's traces, each under its id and under its start."""
        traces = {}
        for trace in self._miner.traces:
            traces[trace.trace_id] = trace
            traces[trace.start] = trace
        return traces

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
        decision = self._miner.decision(self._miner.facts(trace))
        has_failed = decision.label == "failed" and decision.by != "reward"
        return has_failed and (_imitates(task) or (task.guard and task.label == "passed"))

    def _is_overruled(self, task: Task, trace: Trace) -> bool:
        decision = self._miner.decision(self._miner.facts(trace))
        return task.label == "failed" and decision.label == "passed" and decision.by != "reward"

    def _with_its_trace(self, task: Task, trace: Trace) -> Task:
        """The task with its trace's start and prompt, and the audit's label and judges."""
        base = self._miner.base_task(trace)
        changes = {
            "start": base.start,
            "by_person": base.by_person and "trace" in task.metadata,
            "variables": base.variables | task.variables,
            "system_prompt": task.system_prompt or base.system_prompt,
        }
        task = task.model_copy(update=changes)
        if _imitates(task) and trace.reward is None:
            task.label = base.label
        if task.label == "failed" and task.conversation:
            task.findings = base.findings or task.findings
        elif task.label == "failed":
            for cut_now in self._miner.tasks_of(trace):
                if cut_now.task_id == task.task_id:
                    task.findings = cut_now.findings
        judgements = self._miner.judgements(trace)
        if task.label in ("passed", "failed") and judgements:
            task.judges = list(dict.fromkeys([*task.judges, *_judges_of(task, judgements)]))
            task.metadata = base.metadata | task.metadata
        return task


def _judges_of(task: Task, judgements: Mapping[str, Judgement]) -> list[str]:
    """The audit's judges that can check a task, given what they said of its trace."""
    failed = task.label == "failed"
    if task.conversation:
        return [spec for spec, judgement in judgements.items() if failed or judgement.score == 1]
    return judges_of_turn(len(task.history), judgements, failed=failed)


def _imitates(task: Task) -> bool:
    """Whether it expects what its trace did. A conversation with no label has a ground truth."""
    return bool(task.reference) and (task.label is not None or not task.conversation)
