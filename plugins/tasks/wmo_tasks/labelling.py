"""Decide which of a world's traces passed, which failed, and which have no label."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal

from wmo_core import LabelCounts, Trace, World, WorldInfo
from wmo_tasks.labels import read_labels

Label = Literal["passed", "failed", "unlabelled"]

_PROMPTS_KEPT = 1024


class Labeller:
    """Gives traces their labels. It holds no trace, so counting them takes little memory."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        self.world = world
        self.info = WorldInfo.of(world)
        self.labels = read_labels(world)
        self.variables_of = lru_cache(_PROMPTS_KEPT)(self.info.variables_of)
        self._min_reward = min_reward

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
        traces = self.world.traces(messages=messages or has_others)
        if has_others:
            traces = (one for one in traces if self.variables_of(one.system_prompt) is not None)
        is_a_sub_agent = self.info.agent in self.info.sub_agents
        return (trace for trace in traces if is_a_sub_agent or not trace.called_by)

    def label(self, trace: Trace) -> Label:
        """A recorded reward decides. Without one, any judge can fail it, and all must pass it."""
        if trace.reward is not None:
            return "passed" if trace.reward >= self.min_reward else "failed"
        scores = [found.score for found in self.labels.of(trace).values()]
        if any(score != 1 for score in scores):
            return "failed"
        if scores and len(scores) == len(self.labels.judges):
            return "passed"
        return "unlabelled"

    def counts(self) -> LabelCounts:
        found = Counter(map(self.label, self.agent_traces(messages=bool(self.labels.judges))))
        return LabelCounts(found["passed"], found["failed"], found["unlabelled"])
