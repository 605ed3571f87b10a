"""Which of a world's tools only read, which do nothing, and which hand the conversation over."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import Json, Trace, WorldInfo, calls_in
from wmo_tasks.traces import conversation

ENOUGH_CALLS = 3


@dataclass(frozen=True)
class ToolRoles:
    """The names of tools, by role. An `idle` one neither reads nor writes.

    A hand-off ended the conversation whenever it was called, always got the same answer, and took
    nothing but free text. It changes nothing that an episode could be judged by.
    """

    reads: list[str]
    idle: list[str]
    hand_offs: list[str]

    @property
    def harmless(self) -> list[str]:
        return sorted({*self.reads, *self.idle})

    @property
    def changes_nothing(self) -> list[str]:
        return sorted({*self.harmless, *self.hand_offs})

    def as_metadata(self) -> Json:
        """What a task's metadata says of them: that the hand-offs end a conversation."""
        return {"closing_tools": self.hand_offs} if self.hand_offs else {}


def tool_roles(info: WorldInfo, traces: Sequence[Trace]) -> ToolRoles:
    return ToolRoles(
        reads=[tool.name for tool in info.tools if tool.effect == "read"],
        idle=[tool.name for tool in info.tools if tool.effect == "none"],
        hand_offs=_hand_offs(traces, set(info.free_text)),
    )


def _hand_offs(traces: Sequence[Trace], free_text: set[str]) -> list[str]:
    calls: Counter[str] = Counter()
    arguments: dict[str, set[str]] = defaultdict(set)
    answers: dict[str, set[str]] = defaultdict(set)
    called_midway = set()
    for trace in traces:
        messages = conversation(trace)
        spoken = [message for message in messages if message.role != "tool"]
        final_calls = spoken[-1].tool_calls if spoken else []
        for call, result in calls_in(messages):
            calls[call.name] += 1
            arguments[call.name].update(f"{call.name}.{name}" for name in call.arguments)
            if result is not None:
                answers[call.name].add(result.content)
            if not any(call is final for final in final_calls):
                called_midway.add(call.name)

    hand_offs = []
    for tool in sorted(calls.keys() - called_midway):
        takes_only_free_text = bool(arguments[tool]) and arguments[tool] <= free_text
        if takes_only_free_text and calls[tool] >= ENOUGH_CALLS and len(answers[tool]) <= 1:
            hand_offs.append(tool)
    return hand_offs
