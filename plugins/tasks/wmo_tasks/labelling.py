"""Decide which of a world's traces passed, which failed, and which have no label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from wmo_core import LabelCounts, Trace, World, WorldInfo
from wmo_tasks.faults import BY_REWARD, FaultNames
from wmo_tasks.label_store import read_labels
from wmo_tasks.labels import RULES_JUDGE, Fault, Judgement, Labels, TraceFacts

Label = Literal["passed", "failed", "unlabelled"]
Decider = Literal["person", "reward", "judge", "model"]

_PROMPTS_KEPT = 1024


class Decision(NamedTuple):
    """A trace's label, who decided it, and what was wrong if it failed."""

    label: Label
    by: Decider | None = None
    faults: Sequence[Fault] = ()


class Labeller:
    """Gives traces their labels. It holds no trace, so counting them takes little memory."""

    def __init__(
        self, world: World, min_reward: float | None, labels: Labels | None = None
    ) -> None:
        self.world = world
        self.info = WorldInfo.of(world)
        self.labels = read_labels(world) if labels is None else labels
        self.variables_of = lru_cache(_PROMPTS_KEPT)(self.info.variables_of)
        self._min_reward = min_reward
        self._faults = FaultNames(self.labels)

    @cached_property
    def min_reward(self) -> float:
        """The least reward that passes: the user's bar, or else full marks."""
        if self._min_reward is not None:
            return self._min_reward
        return max([1.0, *(trace.reward or 0 for trace in self.agent_traces(messages=False))])

    def agent_traces(self, *, messages: bool = True) -> Iterator[Trace]:
        """The traces of the world's chosen agent. Without `messages`, they may hold only steps.

        What another agent asked of it is left out, unless no user ever spoke to it.
        """
        has_others = len(self.info.agents) > 1
        return filter(self.is_own, self.world.traces(messages=messages or has_others))

    def is_own(self, trace: Trace) -> bool:
        """Whether it is one of `agent_traces`."""
        if len(self.info.agents) > 1 and self.variables_of(trace.system_prompt) is None:
            return False
        return self.info.agent in self.info.sub_agents or not trace.called_by

    def read_labels_again(self) -> None:
        self.labels = read_labels(self.world)
        self._faults = FaultNames(self.labels)

    def facts(self, trace: Trace) -> TraceFacts:
        return TraceFacts.of(trace)

    def label(self, trace: Trace) -> Label:
        return self.decision(self.facts(trace)).label

    def decision(self, facts: TraceFacts) -> Decision:
        """A person's word wins, then a recorded reward, and then what the judges said."""
        judgements = self.labels.judgements_of(facts)
        faults = self._faults.found_by_judges(judgements)
        if correction := self.labels.correction_of(facts):
            if correction.label == "pass":
                return Decision("passed", "person")
            return Decision("failed", "person", self._faults.found_by_a_person(correction, faults))
        if facts.reward is not None:
            if facts.reward >= self.min_reward:
                return Decision("passed", "reward")
            return Decision("failed", "reward", faults or [BY_REWARD])
        return self._by_judges(judgements, faults)

    def counts(self) -> LabelCounts:
        if self.labels.judges or self.labels.corrections:
            every = map(self.facts, self.agent_traces())
        else:  # only rewards count, so the messages need not be read
            traces = self.agent_traces(messages=False)
            every = map(_only_the_reward, traces)
        found = Counter(self.decision(facts).label for facts in every)
        return LabelCounts(found["passed"], found["failed"], found["unlabelled"])

    def _by_judges(self, judgements: dict[str, Judgement], faults: list[Fault]) -> Decision:
        """A judge's pass speaks only for what it checks. So any can fail it, and all must pass it.

        The rules are checked only as far as a budget goes, so the other judges need not wait.
        """
        if faults:
            failing = [spec for spec, judgement in judgements.items() if judgement.score != 1]
            return Decision("failed", self._decider(failing), faults)
        waiting = self.labels.judges.keys() - judgements.keys() - {RULES_JUDGE}
        if judgements and not waiting:
            return Decision("passed", self._decider(list(judgements)))
        return Decision("unlabelled")

    def _decider(self, specs: Sequence[str]) -> Decider:
        only_models = all(self.labels.judges[spec].model is not None for spec in specs)
        return "model" if only_models else "judge"


def _only_the_reward(trace: Trace) -> TraceFacts:
    return TraceFacts(trace.trace_id, "", "", trace.reward)
