"""What the way that a world's tools were used says about judging calls to them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import Message, ToolCall, ToolSpec, Trace, calls_in
from wmo_tasks.traces import conversation

ENOUGH_CALLS = 3
_WORD = re.compile(r"[^\W\d_]+[.,;:!?]?")


@dataclass(frozen=True)
class ToolUse:
    """Tool names by role, and `free_text` arguments as `TOOL.ARGUMENT`.

    A hand-off ended the conversation whenever it was called, always got the same answer, and took
    nothing but free text. It leaves nothing that an episode's result could be told by.
    """

    reads: list[str]
    idle: list[str]
    hand_offs: list[str]
    free_text: list[str]

    @property
    def harmless(self) -> list[str]:
        return sorted({*self.reads, *self.idle})

    @property
    def changes_nothing(self) -> list[str]:
        return sorted({*self.harmless, *self.hand_offs})


def tool_use(tools: Sequence[ToolSpec], traces: Sequence[Trace]) -> ToolUse:
    calls: dict[str, list[tuple[ToolCall, Message | None]]] = defaultdict(list)
    went_on = set()
    for trace in traces:
        messages = conversation(trace)
        last = next((m for m in reversed(messages) if m.role != "tool"), None)
        for call, result in calls_in(messages):
            calls[call.name].append((call, result))
            if last is None or all(call is not final for final in last.tool_calls):
                went_on.add(call.name)

    free_text, hand_offs = [], []
    for name, uses in sorted(calls.items()):
        arguments = sorted({key for call, _ in uses for key in call.arguments})
        prose = [a for a in arguments if _is_free_text([call.arguments.get(a) for call, _ in uses])]
        free_text += [f"{name}.{argument}" for argument in prose]
        answers = {result.content for _, result in uses if result}
        if prose and prose == arguments and len(answers) <= 1 and name not in went_on:
            hand_offs.append(name)
    return ToolUse(
        reads=[tool.name for tool in tools if tool.effect == "read"],
        idle=[tool.name for tool in tools if tool.effect == "none"],
        hand_offs=hand_offs,
        free_text=free_text,
    )


def _is_free_text(values: Sequence[object]) -> bool:
    """Whether most values are sentences, each in new words."""
    sentences = {value for value in values if isinstance(value, str) and _is_sentence(value)}
    return len(sentences) >= max(ENOUGH_CALLS, 0.8 * len(values))


def _is_sentence(text: str) -> bool:
    parts = text.split()
    return len(parts) >= 6 and sum(bool(_WORD.fullmatch(p)) for p in parts) >= 0.7 * len(parts)
