"""The traces of one session: the main conversation, and one for each subagent."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from wmo_core import Decoder, Json, Source, Trace
from wmo_spans.span import Span
from wmo_spans.tree.agent import Agent
from wmo_spans.tree.branches import Tree
from wmo_spans.tree.calls import has_random_id

_REWARDS = ("reward", "score", "success", "passed", "correct", "correctness", "accuracy")
_LOWER_IS_BETTER = re.compile("toxic|halluc|harm|bias|error|fail|risk|cost|latency|token", re.I)
_NO_CONTENT = "a trace's model spans hold no messages; switch on content capture in the tracer"


class Session:
    def __init__(self, name: str, decode: Decoder, sources: Sequence[Source]) -> None:
        self._name, self._decode, self._sources = name, decode, sources
        self.start = self.end = self.working_spans = 0
        self._main = Agent(decode)
        self._subagents: list[tuple[str, Agent]] = []
        self._first: Span | None = None
        self._silent: Span | None = None
        self._scores: dict[str, float] = {}
        self._metadata: Json = {}

    def add(self, spans: list[Span]) -> None:
        """Take in the next trace."""
        self._first = self._first or spans[0]
        self._silent = self._silent or next((s for s in spans if s.kind == "model"), None)
        for span in spans:
            self._scores |= span.scores
            self._metadata |= span.metadata
            if span.kind in ("model", "tool"):
                self.start, self.end = self.start or span.start, max(self.end, span.end)
                self.working_spans += 1
        with self._guard(spans[0]):
            main, *others = Tree(spans, self._decode, self._guard).branches()
            self._main.add(main)
            for branch in others:
                if branch.under and (branch.views or branch.executions):
                    self._subagents.append((branch.under.id, agent := Agent(self._decode)))
                    agent.add(branch)

    def call_ids(self) -> set[str]:
        agents = self._main, *(agent for _, agent in self._subagents)
        return {call.id for agent in agents for call in agent.calls() if has_random_id(call)}

    def traces(self) -> Iterator[Trace]:
        assert self._first
        name = self._name or self._first.trace
        group = name if self._name or self._subagents else None
        with self._guard(self._first):
            scores = {"scores": self._scores} if self._scores else {}
            if main := self._trace(self._main, name, group, self._metadata | scores):
                main.reward = reward_of(self._scores)
                yield main
            elif self._silent:
                self._skip(self._silent, _NO_CONTENT)
            for under, agent in self._subagents:
                if trace := self._trace(agent, f"{name}/{under}", group, {}):
                    yield trace

    def _trace(self, agent: Agent, name: str, group: str | None, notes: Json) -> Trace | None:
        trace = agent.trace(self._skip)
        trace.group, trace.metadata = group, notes
        if self._name or trace.steps or "id" in notes:
            trace.trace_id = name
        else:
            # Named like this, a trace that a later one repeats and continues counts once.
            trace.metadata["id"] = name
        return trace if trace.messages else None

    def _guard(self, span: Span) -> AbstractContextManager[Any]:
        return self._sources[span.place[0]].skipping(span.place[1])

    def _skip(self, span: Span, reason: str) -> None:
        self._sources[span.place[0]].skip(span.place[1], reason)


def reward_of(scores: dict[str, float]) -> float | None:
    """The score that is named as a reward, or else the only one for which more is better."""
    by_name = {name.lower(): value for name, value in scores.items()}
    rising = [value for name, value in scores.items() if not _LOWER_IS_BETTER.search(name)]
    only = rising[0] if len(rising) == 1 else None
    return next((by_name[name] for name in _REWARDS if name in by_name), only)
