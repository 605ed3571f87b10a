"""Find the tools that only pass work to another agent, and so neither read nor write.

A name is no evidence: `transfer_to_human_agents` is a write.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wmo_core import Message, ToolCall, ToolSpec, Trace, calls_in
from wmo_world.calls import words
from wmo_world.tool_names import Effect, verb_effect

# The fixed texts of the OpenAI Agents SDK, and of langgraph-supervisor and langgraph-swarm.
_SDK_DESCRIPTION = re.compile(r"Handoff to the .+ agent to handle the request\.")
_SDK_RESULT = re.compile(r'\{"assistant": "([^"\\]|\\.)+"\}')
_SDK_SECOND_HAND_OFF = "Multiple handoffs detected, ignoring this one."
_GRAPH_RESULT = re.compile(r"Successfully transferred (?P<back>back )?to (?P<agent>.+)")
_PEOPLE = frozenset({"human", "humans", "person", "operator", "representative", "staff", "live"})


@dataclass
class RoutingEvidence:
    """What traces show of their agents' tools for passing work on.

    `inner_tools` has, for a tool that ran a sub-agent, the tools which that one called.
    """

    inner_tools: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _hand_offs: set[str] = field(default_factory=set)
    _with_other_results: set[str] = field(default_factory=set)
    _shown_by_spans: set[str] = field(default_factory=set)

    def note(self, trace: Trace) -> None:
        named = trace.metadata.get("hand_off_tools")
        if isinstance(named, list):
            self._shown_by_spans.update(map(str, named))
        followed = _followed_by_a_call(trace.messages)
        for call, result in calls_in(trace.messages):
            if result is None or result.is_error or result.content == _SDK_SECOND_HAND_OFF:
                continue
            for inner in result.inner_calls or ():
                self.inner_tools[call.name].add(inner.call.name)
            self._note_result(call, result.content, is_followed=id(call) in followed)

    def _note_result(self, call: ToolCall, result: str, *, is_followed: bool) -> None:
        """Anyone might write LangGraph's sentence, so an agent must also be seen to go on."""
        transfer = _GRAPH_RESULT.fullmatch(result)
        if _SDK_RESULT.fullmatch(result) and verb_effect(call.name) != "read":
            self._hand_offs.add(call.name)
        elif not transfer or call.arguments or _PEOPLE.intersection(words(transfer["agent"])):
            self._with_other_results.add(call.name)
        elif is_followed or transfer["back"]:
            self._hand_offs.add(call.name)

    def hand_offs(self, specs: Iterable[ToolSpec]) -> set[str]:
        """The tools that give the conversation to another agent."""
        described = {spec.name for spec in specs if _SDK_DESCRIPTION.match(spec.description)}
        return described | self._shown_by_spans | (self._hand_offs - self._with_other_results)

    def delegating(self, effects: Mapping[str, Effect]) -> set[str]:
        """The tools whose work is all in the calls of their sub-agent.

        If the name says that it writes, and the sub-agent never did, the tool does so itself.
        """
        found = set()
        for tool, called in self.inner_tools.items():
            sub_agent_writes = any(effects.get(name) == "write" for name in called)
            if sub_agent_writes or verb_effect(tool) != "write":
                found.add(tool)
        return found


def _followed_by_a_call(messages: Sequence[Message]) -> set[int]:
    """The `id()` of each call after which another was made before the user spoke again."""
    followed: set[int] = set()
    last_calls: list[ToolCall] = []
    for message in messages:
        if message.role == "user":
            last_calls = []
        elif message.tool_calls:
            followed.update(map(id, last_calls))
            last_calls = message.tool_calls
    return followed
