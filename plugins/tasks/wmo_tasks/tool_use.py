"""What the way that a world's tools were used says about judging calls to them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import Message, ToolCall, Trace, WorldInfo, calls_in
from wmo_tasks.traces import conversation

ENOUGH_CALLS = 3


@dataclass(frozen=True)
class ToolUse:
    """Tool names by role.

    A hand-off ended the conversation whenever it was called, always got the same answer, and took
    nothing but free text. It leaves nothing that an episode's result could be told by.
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


def tool_use(info: WorldInfo, traces: Sequence[Trace]) -> ToolUse:
    calls: dict[str, list[tuple[ToolCall, Message | None]]] = defaultdict(list)
    went_on = set()
    for trace in traces:
        messages = conversation(trace)
        last = next((m for m in reversed(messages) if m.role != "tool"), None)
        for call, result in calls_in(messages):
            calls[call.name].append((call, result))
            if last is None or all(call is not final for final in last.tool_calls):
                went_on.add(call.name)

    hand_offs = []
    for name, uses in sorted(calls.items()):
        arguments = {f"{name}.{key}" for call, _ in uses for key in call.arguments}
        only_prose = bool(arguments) and arguments <= set(info.free_text)
        answers = {result.content for _, result in uses if result}
        if only_prose and len(uses) >= ENOUGH_CALLS and len(answers) <= 1 and name not in went_on:
            hand_offs.append(name)
    return ToolUse(
        reads=[tool.name for tool in info.tools if tool.effect == "read"],
        idle=[tool.name for tool in info.tools if tool.effect == "none"],
        hand_offs=hand_offs,
    )
