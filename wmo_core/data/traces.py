"""What an agent did, and what its environment answered."""

import json
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Literal

from pydantic import BaseModel, Field

from wmo_core.data.chat import Json, Message, ToolCall, ToolSpec
from wmo_core.data.failures import tells_of_failure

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
        call = [self.name, self.arguments, self.content]
        text = _sorted_json(call)
        may_hold_whole_float = ".0" in text or "e+" in text  # most calls skip the slower way
        return _canonical_json(call) if may_hold_whole_float else text

    def without(self, arguments: Collection[str]) -> "Action":
        """The action less those of its arguments that are listed as `TOOL.ARGUMENT`."""
        kept = {k: v for k, v in self.arguments.items() if f"{self.name}.{k}" not in arguments}
        if len(kept) == len(self.arguments):
            return self
        return self.model_copy(update={"arguments": kept})

    def in_order(self, lists: Collection[str]) -> "Action":
        """The action with the lists that are named as `TOOL.ARGUMENT` sorted.

        Its other lists of the same length may be paired with them, and so are moved alike:
        `items=[b, a], sizes=[2, 1]` becomes `items=[a, b], sizes=[1, 2]`.
        """
        own_lists = {k: v for k, v in sorted(self.arguments.items()) if isinstance(v, list)}
        if not own_lists:
            return self
        arguments = dict(self.arguments)
        for length in {len(v) for k, v in own_lists.items() if f"{self.name}.{k}" in lists}:
            arguments |= _sorted_together({k: v for k, v in own_lists.items() if len(v) == length})
        return self.model_copy(update={"arguments": arguments})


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
        return _canonical_json(self.value) == _canonical_json(other.value)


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
    def called_by(self) -> str | None:
        """For a sub-agent's trace, the tool that ran it. That tool's result holds its calls too."""
        tool = self.metadata.get("called_by_tool")
        return tool if isinstance(tool, str) else None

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


def calls_in(
    messages: Sequence[Message], *, inner: bool = False
) -> list[tuple[ToolCall, Message | None]]:
    """Every call in order, with its result if it has one.

    A result belongs to the latest message with an unanswered call of that id, and within that
    message to the first such call. That holds where ids are reused, and where they are absent.

    With `inner`, a sub-agent's calls are among them, before the call that ran it.
    """
    calls: list[ToolCall] = []
    results: dict[int, Message] = {}
    # For each id, the places in `calls` that lack a result. The next to get one is the last.
    waiting: dict[str, list[int]] = {}
    for message in messages:
        first = len(calls)
        calls += message.tool_calls
        for place in reversed(range(first, len(calls))):
            waiting.setdefault(calls[place].id, []).append(place)
        if message.role == "tool":
            unanswered = waiting.get(message.tool_call_id or "")
            if unanswered:
                results[unanswered.pop()] = message
    pairs = [(call, results.get(place)) for place, call in enumerate(calls)]
    return list(_with_inner_calls(pairs)) if inner else pairs


def _with_inner_calls(
    pairs: Sequence[tuple[ToolCall, Message | None]],
) -> Iterator[tuple[ToolCall, Message | None]]:
    for call, result in pairs:
        if result is not None:
            for inner in result.inner_calls or ():
                seen = Message(role="tool", content=inner.result, is_error=inner.is_error)
                yield inner.call, seen
        yield call, result


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """A step for each call that has a result, with those that sub-agents made."""
    return [
        Step(
            action=Action.of(call),
            observation=Observation(content=result.content, is_error=result.is_error),
        )
        for call, result in calls_in(messages, inner=True)
        if result is not None
    ]


def _sorted_together(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Lists of one length, sorted as the rows of a table are."""
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    rows.sort(key=_canonical_json)
    ordered = {}
    for place, name in enumerate(columns):
        ordered[name] = [row[place] for row in rows]
    return ordered


def _canonical_json(value: Any) -> str:
    return _sorted_json(_by_value(value))


def _by_value(value: Any) -> Any:
    """The value with each whole float, such as 1.0, as an integer."""
    if isinstance(value, dict):
        return {key: _by_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
