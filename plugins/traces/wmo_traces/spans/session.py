"""The traces of one session: the main conversation, and one for each subagent."""

import re
from collections.abc import Iterator

from wmo_core import Json, Trace
from wmo_traces.spans.agent import AgentBuilder
from wmo_traces.spans.skips import SpanSkips
from wmo_traces.spans.span import Span
from wmo_traces.spans.splitting import split_by_agent
from wmo_traces.spans.sub_agents import link_sub_agents
from wmo_traces.spans.tree import SpanTree

_REWARDS = ("reward", "score", "success", "passed", "correct", "correctness", "accuracy")
_LOWER_IS_BETTER = re.compile("toxic|halluc|harm|bias|error|fail|risk|cost|latency|token", re.I)
_NO_CONTENT = "a trace's model spans hold no messages; switch on content capture in the tracer"


class SessionBuilder:
    """Collects the spans of one session, and then makes a `Trace` for each of its agents.

    `start`, `end` and `span_count` are of its model and tool spans. A trace that belongs to no
    session is a session whose name is "".
    """

    def __init__(self, name: str, skips: SpanSkips) -> None:
        self.start = 0
        self.end = 0
        self.span_count = 0
        self._name = name
        self._skips = skips
        self._agents = {"": AgentBuilder(skips)}  # a subagent's key is the id of its tool span
        self._first_span: Span | None = None
        self._first_model_span: Span | None = None
        self._scores: dict[str, float] = {}
        self._metadata: Json = {}

    def add_trace(self, spans: list[Span]) -> None:
        """Take in the spans of the session's next trace."""
        for span in spans:
            self._note(span)
        with self._skips.skipping(spans[0]):
            for tool_id, work in split_by_agent(SpanTree(spans), self._skips).items():
                if tool_id and not work.model_calls and not work.tool_runs:
                    continue  # an ordinary tool, and no subagent
                if tool_id not in self._agents:
                    self._agents[tool_id] = AgentBuilder(self._skips)
                self._agents[tool_id].add(work)

    def call_ids(self) -> set[str]:
        """The random ids of the calls in its model spans."""
        return {call_id for agent in self._agents.values() for call_id in agent.ids_of_calls()}

    def traces(self) -> Iterator[Trace]:
        """The main agent's trace, then each subagent's.

        A call that several agents show belongs to the one that ran it, or else to the first.
        """
        assert self._first_span is not None
        name = self._name or self._first_span.trace
        group = name if self._name or len(self._agents) > 1 else None
        taken_ids: set[str] = set()
        for agent in self._agents.values():
            taken_ids |= agent.ids_of_finished_runs()

        traces = {}
        for tool_id, agent in self._agents.items():
            with self._skips.skipping(self._first_span):
                trace = agent.trace(taken_ids)
                taken_ids |= agent.ids_of_answered_calls()
                trace.group = group
                if not tool_id:
                    self._add_scores(trace)
                if agent.hand_offs:
                    trace.metadata["hand_off_tools"] = sorted(agent.hand_offs)
                if trace.messages:
                    self._set_name(trace, f"{name}/{tool_id}" if tool_id else name)
                    traces[tool_id] = trace
                elif not tool_id and self._first_model_span is not None:
                    self._skips.skip(self._first_model_span, _NO_CONTENT)
        link_sub_agents(traces, self._agents)
        yield from traces.values()

    def _note(self, span: Span) -> None:
        """Keep what a span says of the session as a whole."""
        if self._first_span is None:
            self._first_span = span
        if self._first_model_span is None and span.kind == "model":
            self._first_model_span = span
        self._scores |= span.scores
        self._metadata |= span.metadata
        if span.kind in ("model", "tool"):
            self.start = self.start or span.start
            self.end = max(self.end, span.end)
            self.span_count += 1

    def _add_scores(self, trace: Trace) -> None:
        trace.metadata = dict(self._metadata)
        if self._scores:
            trace.metadata["scores"] = self._scores
        trace.reward = _reward(self._scores)

    def _set_name(self, trace: Trace, name: str) -> None:
        if self._name or trace.steps or "id" in trace.metadata:
            trace.trace_id = name
        else:
            # Named like this, a trace that a later one repeats and continues counts once.
            trace.metadata["id"] = name


def _reward(scores: dict[str, float]) -> float | None:
    """The score that is named as a reward, or else the only one for which more is better."""
    by_name = {name.lower(): value for name, value in scores.items()}
    for name in _REWARDS:
        if name in by_name:
            return by_name[name]
    rising = [value for name, value in scores.items() if not _LOWER_IS_BETTER.search(name)]
    return rising[0] if len(rising) == 1 else None
