"""The traces of one session: the main conversation, and one for each subagent."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from wmo_core import Decoder, Json, Source, Trace
from wmo_traces.spans.span import Span
from wmo_traces.spans.tree.agent import Agent
from wmo_traces.spans.tree.branches import Tree

_REWARDS = ("reward", "score", "success", "passed", "correct", "correctness", "accuracy")
_LOWER_IS_BETTER = re.compile("toxic|halluc|harm|bias|error|fail|risk|cost|latency|token", re.I)
_NO_CONTENT = "a trace's model spans hold no messages; switch on content capture in the tracer"


class Session:
    def __init__(self, name: str, decode: Decoder, sources: Sequence[Source]) -> None:
        self._name, self._decode, self._sources = name, decode, sources
        self.start = self.end = self.working_spans = 0
        self._agents = {"": Agent(decode)}  # by what their names add to the session's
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
            for branch in Tree(spans, self._decode, self._guard).branches():
                if branch.under is None:
                    self._agents[""].add(branch)
                elif branch.views or branch.executions:
                    self._agents.setdefault(f"/{branch.under.id}", Agent(self._decode)).add(branch)

    def call_ids(self) -> set[str]:
        return {id for agent in self._agents.values() for id in agent.saw(answered=False)}

    def traces(self) -> Iterator[Trace]:
        assert self._first
        name = self._name or self._first.trace
        group = name if self._name or len(self._agents) > 1 else None
        taken = {id for agent in self._agents.values() for id in agent.ran()}
        for suffix, agent in self._agents.items():
            with self._guard(self._first):
                trace = agent.trace(taken, self._skip)
                taken |= agent.saw(answered=True)
                trace.group = group
                if not suffix:
                    scores = {"scores": self._scores} if self._scores else {}
                    trace.metadata, trace.reward = self._metadata | scores, reward_of(self._scores)
                if trace.messages:
                    yield self._named(trace, name + suffix)
                elif self._silent and not suffix:
                    self._skip(self._silent, _NO_CONTENT)

    def _named(self, trace: Trace, name: str) -> Trace:
        if self._name or trace.steps or "id" in trace.metadata:
            trace.trace_id = name
        else:
            # Named like this, a trace that a later one repeats and continues counts once.
            trace.metadata["id"] = name
        return trace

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
