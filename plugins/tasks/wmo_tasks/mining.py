"""Cut a world's labelled traces into tasks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from wmo_core import Json, Message, Task, Trace, UsageError, World, steps_in
from wmo_tasks.corrected_turns import (
    noted_episode,
    noted_task,
    right_calls_episode,
    right_calls_task,
)
from wmo_tasks.episodes import episode_task, original_task
from wmo_tasks.failed_turns import judged_task, request_words, truth_task
from wmo_tasks.groups import with_merged_groups
from wmo_tasks.labelling import Labeller
from wmo_tasks.labels import Correction, Fault, Judgement, Labels, TraceFacts
from wmo_tasks.other_turns import guards, limits_of_single_turns, turn_numbers
from wmo_tasks.tool_roles import ToolRoles, tool_roles
from wmo_tasks.traces import conversation, turns_of
from wmo_tasks.truth import ground_truth
from wmo_tasks.turns import turn_tasks

# Failed requests are compared with at most this many that needed no call.
REQUESTS_COMPARED = 500


class Miner(Labeller):
    """Makes tasks of the labelled traces of a world's agent, which it holds in memory.

    Where it is given `traces`, it knows only those.
    """

    def __init__(
        self,
        world: World,
        min_reward: float | None,
        traces: Iterable[Trace] | None = None,
        labels: Labels | None = None,
    ) -> None:
        super().__init__(world, min_reward, labels)
        self.traces = list(super().agent_traces() if traces is None else traces)
        self._facts: dict[int, TraceFacts | None] = dict.fromkeys(map(id, self.traces))
        self._unusable_failures = 0

    @cached_property
    def roles(self) -> ToolRoles:
        return tool_roles(self.info, self.traces)

    def agent_traces(self, *, messages: bool = True) -> Iterator[Trace]:
        return iter(self.traces)

    def facts(self, trace: Trace) -> TraceFacts:
        """Those of the traces that it holds are worked out once."""
        facts = self._facts.get(id(trace)) or TraceFacts.of(trace)
        if id(trace) in self._facts:
            self._facts[id(trace)] = facts
        return facts

    def judgements(self, trace: Trace) -> dict[str, Judgement]:
        """What each judge said of it, less those whose failing it a person has overruled."""
        facts = self.facts(trace)
        judgements = self.labels.judgements_of(facts)
        correction = self.labels.correction_of(facts)
        if correction and correction.label == "pass":
            return {spec: one for spec, one in judgements.items() if one.score == 1}
        return judgements

    def base_task(self, trace: Trace, *, audited: bool = False) -> Task:
        """The fields that every task of this trace has in common.

        A trace that is or was `audited` gives its metadata too, since the judges may read it.
        """
        metadata: Json = {"trace": trace.trace_id}
        decision = self.decision(self.facts(trace))
        if audited or self.judgements(trace):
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
            label=decision.label,
            by_person=decision.by == "person",
            findings=list(dict.fromkeys(fault.name for fault in decision.faults)),
            exempt=ground_truth(trace.metadata, trace.trace_id).exempt(self.world.tools),
            free_text=self.info.free_text,
            unordered=self.info.unordered,
        )

    def turns(self) -> list[Task]:
        """A task for each turn that can be checked, up to the one in which a trace went wrong."""
        tasks: list[Task] = []
        for trace in self._usable_traces():
            found = self.tasks_of(trace)
            tasks += found
            if not found and self.label(trace) == "failed":
                self._unusable_failures += 1
        return self._finished(tasks)

    def tasks_of(self, trace: Trace) -> list[Task]:
        """The tasks of one trace's turns, before groups are merged."""
        if not self._is_usable(trace):
            return []
        base, messages = self.base_task(trace), conversation(trace)
        judgements = self.judgements(trace)
        if base.label != "failed":
            tasks = list(turn_tasks(base, messages, self.roles.idle, judgements))
        elif task := self._failed_turn(base, trace, messages):
            faults = self.decision(self.facts(trace)).faults
            task.findings = _findings_tested_by(task, messages, faults)
            tasks = [task]
        else:
            return []
        if not judgements:
            return tasks
        return [*tasks, *guards(base, messages, tasks, judgements, self._no_call_requests)]

    def episodes(self) -> list[Task]:
        """A task for each conversation. Trials of one task give only one.

        Its reference is a trial that did not fail, if there is any.
        """
        failed_last = sorted(self._usable_traces(), key=lambda trace: self.label(trace) == "failed")
        tasks: dict[str, Task] = {}
        for trace in failed_last:
            base = self.base_task(trace)
            task = self._episode_of(base, trace)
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
        if unlabelled := len(self._unusable_traces()):
            notes.append(
                f"{unlabelled:,} unlabelled traces give no task, as they may hold the very "
                f"mistakes that the audit looks for. To label them: {self._how_to_label()}"
            )
        if self._unusable_failures:
            notes.append(
                f"{self._unusable_failures:,} failed traces give no task, as no ground "
                "truth, judge or person says what went wrong and where. Give the step, and the "
                "right calls or a note, in wmo dashboard. Or: wmo audit --judge FILE.py:NAME"
            )
        return notes

    def cautions(self, tasks: Sequence[Task]) -> list[str]:
        """For a verdict on these tasks: what they cannot show."""
        cautions = []
        starts = {task.start for task in tasks}
        unlabelled = [trace for trace in self._unusable_traces() if trace.start not in starts]
        if missing := len(unlabelled) + self._unusable_failures:
            cautions.append(
                f"{missing:,} of {len(self.traces):,} traces gave no task, and are not known to "
                "have passed. Nothing was measured on conversations like those."
            )
        return [*cautions, *limits_of_single_turns(tasks, self.traces)]

    def notes_of_corrections(self) -> list[str]:
        """Say so if people labelled traces that have changed since, or gone."""
        given = {one.key: one.label for one in self.labels.corrections}
        in_force: set[str] = set()
        for facts in map(self.facts, self.traces):
            if self.labels.correction_of(facts):
                in_force.update(one.key for one in self.labels.corrections_of(facts))
        idle = [key for key, label in given.items() if label and key not in in_force]
        if not idle:
            return []
        return [f"{len(idle):,} labels by people are kept for traces that have changed or gone."]

    def _how_to_label(self) -> str:
        has_a_model = any(one.model is not None for one in self.labels.judges.values())
        return f"wmo audit {self.world.name}" + (" --model SPEC" if has_a_model else "")

    def _usable_traces(self) -> list[Trace]:
        return list(filter(self._is_usable, self.traces))

    def _unusable_traces(self) -> list[Trace]:
        return [trace for trace in self.traces if not self._is_usable(trace)]

    def _is_usable(self, trace: Trace) -> bool:
        """Once there is an audit, a trace that it has not labelled is nothing to imitate."""
        return not self.labels.judges or self.label(trace) != "unlabelled"

    def _failed_turn(self, base: Task, trace: Trace, messages: list[Message]) -> Task | None:
        """The turn that went wrong, by the first of these that says what to check.

        They are a person's calls, the benchmark's ground truth, the judges and a person's note.
        """
        correction = self._correction(trace)
        task = None
        if correction and correction.expected is not None:
            task = right_calls_task(
                base, messages, correction, self.world.tools, self._no_call_requests
            )
        if task is None and trace.reward is not None:
            truth = ground_truth(trace.metadata, trace.trace_id)
            task = truth_task(base, messages, truth, self.roles.hand_offs)
        if task is None:
            task = judged_task(base, messages, self.judgements(trace), self._no_call_requests)
        if task is None and correction:
            task = noted_task(base, messages, correction, self._no_call_requests)
        return task

    def _correction(self, trace: Trace) -> Correction | None:
        """Where a person marked no step, they are taken to mean the first that a judge blames."""
        correction = self.labels.correction_of(self.facts(trace))
        if correction is None or correction.message is not None:
            return correction
        blamed = [one.wrong_turn for one in self.judgements(trace).values()]
        place = min((start for start in blamed if start is not None), default=None)
        return correction.model_copy(update={"message": place})

    def _episode_of(self, base: Task, trace: Trace) -> Task | None:
        correction = self._correction(trace)
        judgements, no_call_requests = self.judgements(trace), self._no_call_requests
        task = None
        if correction and correction.label == "fail" and correction.expected is not None:
            task = right_calls_episode(base, trace, self.roles, correction, self.world.tools)
        if task is None:
            task = episode_task(base, trace, self.roles, judgements, no_call_requests)
        if task is None and correction and correction.label == "fail":
            task = noted_episode(base, trace, self.roles, correction, no_call_requests)
        return task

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


def _findings_tested_by(
    task: Task, messages: Sequence[Message], faults: Sequence[Fault]
) -> list[str]:
    """A fault in a turn that the task does not play cannot be mended by passing it."""
    turns, played = turns_of(messages), turn_numbers(task)
    places = range(turns[played[0]].start, turns[played[-1]].end)
    tested = [fault for fault in faults if fault.message is None or fault.message in places]
    return list(dict.fromkeys(fault.name for fault in tested))
