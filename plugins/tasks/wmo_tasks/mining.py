"""Cut a world's labelled traces into tasks."""

from collections.abc import Iterator
from functools import cached_property

from wmo_core import Json, Message, Task, Trace, UsageError, World
from wmo_tasks.episodes import episode_task, task_as_set
from wmo_tasks.failed_turns import judged_task, request_words, truth_task
from wmo_tasks.groups import regrouped
from wmo_tasks.labelling import Labelling
from wmo_tasks.tool_use import ToolUse, tool_use
from wmo_tasks.traces import conversation
from wmo_tasks.truth import ground_truth
from wmo_tasks.turns import turn_tasks

# Failed requests are compared with at most this many that needed no call.
REQUESTS_COMPARED = 500


class Mine(Labelling):
    """The labelled traces of a world's agent, all in memory."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        super().__init__(world, min_reward)
        self.traces = list(super().own_traces())
        self._unchecked_failures = 0

    @cached_property
    def use(self) -> ToolUse:
        return tool_use(self.info, self.traces)

    def own_traces(self, *, whole: bool = True) -> Iterator[Trace]:
        return iter(self.traces)

    def about(self, trace: Trace, *, audited: bool = False) -> Task:
        """What every task of this trace has in common. The audit's judges get its metadata too."""
        metadata: Json = {"trace": trace.trace_id}
        if audited or self.labels.of(trace):
            closing = {"closing_tools": self.use.hand_offs} if self.use.hand_offs else {}
            metadata = trace.metadata | closing | metadata
        return Task(
            task_id=trace.trace_id or "trace",
            instruction="",
            group=trace.group or trace.trace_id,
            harmless=self.use.harmless,
            metadata=metadata,
            variables=self.variables_of(trace.system_prompt) or {},
            system_prompt=trace.system_prompt,
            start=trace.start,
            label=self.label(trace),
            exempt=ground_truth(trace.metadata, trace.trace_id).exempt(self.world.tools),
            free_text=self.info.free_text,
            unordered=self.info.unordered,
        )

    def turns(self) -> list[Task]:
        tasks: list[Task] = []
        for trace in self._usable():
            about, messages = self.about(trace), conversation(trace)
            if about.label != "failed":
                tasks += turn_tasks(about, messages, self.use.idle, self.labels.of(trace))
            elif task := self._failed_turn(about, trace, messages):
                tasks.append(task)
            else:
                self._unchecked_failures += 1
        return self._finished(tasks)

    def episodes(self) -> list[Task]:
        """Trials of one task become one task, with a trial that did not fail as its reference."""
        tasks: dict[str, Task] = {}
        for trace in sorted(self._usable(), key=lambda trace: self.label(trace) == "failed"):
            about, judgements = self.about(trace), self.labels.of(trace)
            if task := episode_task(about, trace, self.use, judgements, self._needing_no_call):
                tasks.setdefault(task.task_id, task)
            elif self.label(trace) == "failed":
                self._unchecked_failures += 1
        return self._finished(list(tasks.values()))

    def rewarded(self) -> Iterator[tuple[Trace, Task, bool]]:
        for trace in self.traces:
            if trace.reward is not None:
                task = task_as_set(self.about(trace), trace, self.use)
                yield trace, task, self.label(trace) == "passed"

    def notes(self) -> list[str]:
        """Which traces give no task, and what to do about it."""
        notes = []
        if len(self.info.agents) > 1:
            others = self.info.traces - len(self.traces)
            notes.append(f"Left out {others:,} traces of other agents. wmo show lists them.")
        if self.labels.judges and (unlabelled := self.counts().unlabelled):
            notes.append(
                f"{unlabelled:,} unlabelled traces give no task, as they may hold the very "
                f"mistakes that the audit looks for. To label them: wmo audit {self.world.name}"
            )
        if self._unchecked_failures:
            notes.append(
                f"{self._unchecked_failures:,} failed traces give no task, as neither a ground "
                "truth nor a judge says what went wrong. To add one: wmo audit --judge FILE.py:NAME"
            )
        return notes

    def _usable(self) -> list[Trace]:
        """Once there is an audit, a trace that it has not labelled is nothing to imitate."""
        if not self.labels.judges:
            return self.traces
        return [trace for trace in self.traces if self.label(trace) != "unlabelled"]

    def _failed_turn(self, about: Task, trace: Trace, messages: list[Message]) -> Task | None:
        if trace.reward is not None:
            truth = ground_truth(trace.metadata, trace.trace_id)
            if task := truth_task(about, messages, truth, self.use.hand_offs):
                return task
        return judged_task(about, messages, self.labels.of(trace), self._needing_no_call)

    @cached_property
    def _needing_no_call(self) -> list[set[str]]:
        served = [t for t in self.traces if not t.steps and self.label(t) == "passed"]
        return [request_words(conversation(trace)) for trace in served[:REQUESTS_COMPARED]]

    def _finished(self, tasks: list[Task]) -> list[Task]:
        if tasks:
            return regrouped(tasks, self.traces)
        name = self.world.name
        if not self._usable():
            raise UsageError(f'no trace of the world "{name}" has a label. Run: wmo audit {name}')
        if all(self.label(trace) == "failed" for trace in self._usable()):
            raise UsageError(
                f'no trace of the world "{name}" has a reward of {self.min_reward:g} or more, and '
                "nothing says what went wrong in them. Give a judge to wmo audit, lower the bar "
                "with wmo tasks --min-reward X, or write a tasks file."
            )
        raise UsageError(
            f'in the successful traces of the world "{name}", no tool call follows a '
            "user's message. Add traces that call tools, label these with wmo audit --judge, "
            "or write a tasks file."
        )
