"""Cut a world's labelled traces into tasks."""

from collections.abc import Iterator
from functools import cached_property

from wmo_core import Json, Message, Task, Trace, UsageError, World, steps_in
from wmo_tasks.episodes import episode_task, original_task
from wmo_tasks.failed_turns import judged_task, request_words, truth_task
from wmo_tasks.groups import with_merged_groups
from wmo_tasks.labelling import Labeller
from wmo_tasks.tool_roles import ToolRoles, tool_roles
from wmo_tasks.traces import conversation
from wmo_tasks.truth import ground_truth
from wmo_tasks.turns import turn_tasks

# Failed requests are compared with at most this many that needed no call.
REQUESTS_COMPARED = 500


class Miner(Labeller):
    """Makes tasks of the labelled traces of a world's agent, which it holds in memory."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        super().__init__(world, min_reward)
        self.traces = list(super().agent_traces())
        self._unusable_failures = 0

    @cached_property
    def roles(self) -> ToolRoles:
        return tool_roles(self.info, self.traces)

    def agent_traces(self, *, messages: bool = True) -> Iterator[Trace]:
        return iter(self.traces)

    def base_task(self, trace: Trace, *, audited: bool = False) -> Task:
        """The fields that every task of this trace has in common.

        A trace that is or was `audited` gives its metadata too, since the judges may read it.
        """
        metadata: Json = {"trace": trace.trace_id}
        if audited or self.labels.of(trace):
            metadata = trace.metadata | self.roles.as_metadata() | metadata
        return Task(
            task_id=trace.trace_id or "trace",
            instruction="",
            group=trace.group or trace.trace_id,
            harmless=self.roles.harmless,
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
        """A task for each turn that called tools. A failed trace gives only its wrong turn."""
        tasks: list[Task] = []
        for trace in self._usable_traces():
            base, messages = self.base_task(trace), conversation(trace)
            if base.label != "failed":
                tasks += turn_tasks(base, messages, self.roles.idle, self.labels.of(trace))
            elif task := self._failed_turn(base, trace, messages):
                tasks.append(task)
            else:
                self._unusable_failures += 1
        return self._finished(tasks)

    def episodes(self) -> list[Task]:
        """A task for each conversation. Trials of one task give only one.

        Its reference is a trial that did not fail, if there is any.
        """
        failed_last = sorted(self._usable_traces(), key=lambda trace: self.label(trace) == "failed")
        tasks: dict[str, Task] = {}
        for trace in failed_last:
            base = self.base_task(trace)
            judgements = self.labels.of(trace)
            task = episode_task(base, trace, self.roles, judgements, self._no_call_requests)
            if task is not None:
                tasks.setdefault(task.task_id, task)
            elif base.label == "failed":
                self._unusable_failures += 1
        return self._finished(list(tasks.values()))

    def rewarded(self) -> Iterator[tuple[Trace, Task, bool]]:
        """Each trace that has a reward, with the task that it was given and whether it passed."""
        for trace in self.traces:
            if trace.reward is not None:
                task = original_task(self.base_task(trace), trace, self.roles)
                yield trace, task, self.label(trace) == "passed"

    def notes(self) -> list[str]:
        """Which traces give no task, and what to do about it."""
        notes = []
        if len(self.info.agents) > 1:
            others = self.info.traces - len(self.traces)
            notes.append(f"Left out {others:,} traces of other agents. wmo show lists them.")
        unlabelled = self.counts().unlabelled if self.labels.judges else 0
        if unlabelled:
            notes.append(
                f"{unlabelled:,} unlabelled traces give no task, as they may hold the very "
                f"mistakes that the audit looks for. To label them: wmo audit {self.world.name}"
            )
        if self._unusable_failures:
            notes.append(
                f"{self._unusable_failures:,} failed traces give no task, as neither a ground "
                "truth nor a judge says what went wrong. To add one: wmo audit --judge FILE.py:NAME"
            )
        return notes

    def _usable_traces(self) -> list[Trace]:
        """Once there is an audit, a trace that it has not labelled is nothing to imitate."""
        if not self.labels.judges:
            return self.traces
        return [trace for trace in self.traces if self.label(trace) != "unlabelled"]

    def _failed_turn(self, base: Task, trace: Trace, messages: list[Message]) -> Task | None:
        """The turn that went wrong, by the benchmark's ground truth or else by the audit."""
        if trace.reward is not None:
            truth = ground_truth(trace.metadata, trace.trace_id)
            if task := truth_task(base, messages, truth, self.roles.hand_offs):
                return task
        return judged_task(base, messages, self.labels.of(trace), self._no_call_requests)

    @cached_property
    def _no_call_requests(self) -> list[set[str]]:
        """The words of each request that was served well without any call."""
        no_calls = [t for t in self.traces if not t.steps and not steps_in(t.messages)]
        served = [trace for trace in no_calls if self.label(trace) == "passed"]
        return [request_words(conversation(trace)) for trace in served[:REQUESTS_COMPARED]]

    def _finished(self, tasks: list[Task]) -> list[Task]:
        if not tasks:
            raise UsageError(self._why_no_tasks())
        return with_merged_groups(tasks, self.traces)

    def _why_no_tasks(self) -> str:
        name = self.world.name
        usable = self._usable_traces()
        if not usable:
            return f'no trace of the world "{name}" has a label. Run: wmo audit {name}'
        if all(self.label(trace) == "failed" for trace in usable):
            return (
                f'no trace of the world "{name}" has a reward of {self.min_reward:g} or more, and '
                "nothing says what went wrong in them. Give a judge to wmo audit, lower the bar "
                "with wmo tasks --min-reward X, or write a tasks file."
            )
        return (
            f'in the successful traces of the world "{name}", no tool call follows a '
            "user's message. Add traces that call tools, label these with wmo audit --judge, "
            "or write a tasks file."
        )
