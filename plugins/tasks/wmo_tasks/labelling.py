"""Decide which of a world's traces passed, which failed, and which have no label."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal

from wmo_core import LabelCounts, Trace, World, WorldInfo
from wmo_tasks.labels import read_labels

Label = Literal["passed", "failed", "unlabelled"]

_PROMPTS_KEPT = 1024


class Labelling:
    """It holds no trace, so counting takes little memory however many there are."""

    def __init__(self, world: World, min_reward: float | None) -> None:
        self.world, self.info, self.labels = world, WorldInfo.of(world), read_labels(world)
        self.variables_of = lru_cache(_PROMPTS_KEPT)(self.info.variables_of)
        self._min_reward = min_reward

    @cached_property
    def min_reward(self) -> float:
        """The least reward that passes: the user's bar, or else full marks."""
        if self._min_reward is not None:
            return self._min_reward
        return max([1.0, *(trace.reward or 0 for trace in self.own_traces(whole=False))])

    def own_traces(self, *, whole: bool = True) -> Iterator[Trace]:
        """Those of the chosen agent. Unless they must be `whole`, they may lack their messages."""
        if len(self.info.agents) > 1:
            every = self.world.traces()
            return (trace for trace in every if self.variables_of(trace.system_prompt) is not None)
        return self.world.traces(messages=whole)

    def label(self, trace: Trace) -> Label:
        """A recorded reward decides. Without one, any judge can fail it, and all must pass it."""
        if trace.reward is not None:
            return "passed" if trace.reward >= self.min_reward else "failed"
        scores = [found.score for found in self.labels.of(trace).values()]
        if any(score != 1 for score in scores):
            return "failed"
        return "passed" if scores and len(scores) == len(self.labels.judges) else "unlabelled"

    def counts(self) -> LabelCounts:
        found = Counter(map(self.label, self.own_traces(whole=bool(self.labels.judges))))
        return LabelCounts(found["passed"], found["failed"], found["unlabelled"])
