"""What an agent did, and what its environment answered."""

import json
from collections.abc import Collection, Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Literal

from pydantic import BaseModel, Field

from wmo_core.data.chat import Json, Message, ToolCall, ToolSpec
from wmo_core.data.failures import tells_of_failure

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

    def without(self, arguments: Collection[str]) -> "Action":
        """The action less those of its arguments that are listed as `TOOL.ARGUMENT`."""
        kept = {k: v for k, v in self.arguments.items() if f"{self.name}.{k}" not in arguments}
        if len(kept) == len(self.arguments):
            return self
        return self.model_copy(update={"arguments": kept})

    def in_order(self, lists: Collection[str]) -> "Action":
        """The action with the lists that are named as `TOOL.ARGUMENT` sorted.

        Its other lists of the same length may be paired with them, and so are moved alike.
        """
        held = {k: v for k, v in sorted(self.arguments.items()) if isinstance(v, list)}
        arguments = dict(self.arguments)
        for size in {len(v) for k, v in held.items() if f"{self.name}.{k}" in lists and v}:
            paired = {k: v for k, v in held.items() if len(v) == size}
            rows = zip(*paired.values(), strict=True)
            ranked = sorted(rows, key=lambda row: _sorted_json(_by_value(list(row))))
            arguments.update(zip(paired, map(list, zip(*ranked, strict=True)), strict=True))
        return self.model_copy(update={"arguments": arguments}) if held else self


class Observation(BaseModel):
    """From a world, `metadata["source"]` names the rung that answered, or is `unknown`.

    An `assumed` answer lists the fields that it made up as `metadata["guessed"]`.
    """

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

    @property
    def failed(self) -> bool:
        """Whether it is flagged as an error, or says that it is one, as `{"error": …}` does."""
        return self.is_error or tells_of_failure(self.content)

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

    @property
    def start(self) -> str:
        """The name by which a task asks a world to start where this trace started.

        It is the id and a hash of what the trace saw, since another file may use the same id.
        """
        seen = "\0".join([self.task or "", *(step.observation.content for step in self.steps)])
        mark = blake2b(seen.encode(errors="replace"), digest_size=5).hexdigest()
        return f"{self.trace_id}#{mark}"


class Session(BaseModel):
    """One episode's state inside a world. `start` is the `Trace.start` that it begins from."""

    id: str
    task: str | None = None
    state: EnvState = Field(default_factory=EnvState)
    history: list[Step] = []
    enrich: bool = True
    start: str | None = None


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
