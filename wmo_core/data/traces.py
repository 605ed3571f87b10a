"""What an agent did, and what its environment answered."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, Field

from wmo_core.data.chat import Json, Message, ToolCall, ToolSpec

__all__ = [
    "Action",
    "ActionKind",
    "EnvState",
    "Observation",
    "Session",
    "Step",
    "StepAttribution",
    "Trace",
    "calls_in",
    "steps_in",
]

_sorted_json = json.JSONEncoder(sort_keys=True).encode


class ActionKind(StrEnum):
    TOOL_CALL = "tool_call"
    MESSAGE = "message"


class Action(BaseModel):
    kind: ActionKind
    name: str | None = None
    arguments: Json = {}
    content: str | None = None

    @classmethod
    def of(cls, call: ToolCall) -> "Action":
        kind = ActionKind.TOOL_CALL
        return cls(kind=kind, name=call.name, arguments=call.arguments, content=call.unparsed)

    def key(self) -> str:
        """Equal for actions that are equal by value: key order, and 1 against 1.0, do not count."""
        text = _sorted_json(call := [self.name, self.arguments, self.content])
        return _sorted_json(_by_value(call)) if ".0" in text or "e+" in text else text


class Observation(BaseModel):
    """From a world, `metadata["source"]` names the rung that answered, or is `unknown`."""

    content: str
    is_error: bool = False
    reward: float | None = None
    metadata: Json = {}

    @property
    def value(self) -> Any:
        """The JSON value that the content holds, or else the text."""
        try:
            return json.loads(self.content)
        except (ValueError, RecursionError):
            return self.content

    def matches(self, other: "Observation") -> bool:
        """Whether the contents are equal as text, or as JSON values."""
        if self.content == other.content:
            return True
        one, two = (_sorted_json(_by_value(side.value)) for side in (self, other))
        return one == two


class EnvState(BaseModel):
    structured: Json = {}
    scratchpad: str = ""


class StepAttribution(BaseModel):
    config: Json = {}
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    error_class: Literal["controllable", "environmental"] | None = None
    provenance: str | None = None


class Step(BaseModel):
    action: Action
    observation: Observation
    state_before: EnvState = Field(default_factory=EnvState)
    task: str | None = None
    raw_span_ids: list[str] = []
    attribution: StepAttribution | None = None


class Trace(BaseModel):
    """One recorded conversation. Trials of one task share a `group`.

    `messages` leaves out the system prompt. In it, call ids are unique and results follow their
    calls.
    """

    trace_id: str
    steps: list[Step] = []
    source: str = "unknown"
    metadata: Json = {}
    messages: list[Message] = []
    system_prompt: str = ""
    tools: list[ToolSpec] = []
    reward: float | None = None
    task: str | None = None
    group: str | None = None


class Session(BaseModel):
    """One episode's state inside a world."""

    id: str
    task: str | None = None
    state: EnvState = Field(default_factory=EnvState)
    history: list[Step] = []
    enrich: bool = True


def calls_in(messages: Sequence[Message]) -> list[tuple[ToolCall, Message | None]]:
    """Every call in order, with its result if it has one.

    A result belongs to the latest message with an unanswered call of that id, and within that
    message to the first such call. That holds where ids are reused, and where they are absent.
    """
    pairs: list[tuple[ToolCall, Message | None]] = []
    waiting: dict[str, list[int]] = {}
    for message in messages:
        first = len(pairs)
        pairs += [(call, None) for call in message.tool_calls]
        for index in reversed(range(first, len(pairs))):
            waiting.setdefault(pairs[index][0].id, []).append(index)
        if message.role == "tool" and (open_calls := waiting.get(message.tool_call_id or "")):
            index = open_calls.pop()
            pairs[index] = (pairs[index][0], message)
    return pairs


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """A step for each call that has a result."""
    return [
        Step(
            action=Action.of(call),
            observation=Observation(content=result.content, is_error=result.is_error),
        )
        for call, result in calls_in(messages)
        if result is not None
    ]


def _by_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _by_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
