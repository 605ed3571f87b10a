"""What every format's spans have in common."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic_core import from_json

from wmo_core import Json

# An `aside` and all below it is no part of the agent's work: a scorer, say, or an embedding.
# `work` comes from a format with no type for tools, and is a tool's if nothing else shows one.
Kind = Literal["model", "tool", "agent", "aside", "work", ""]


@dataclass
class Span:
    """Times are in nanoseconds. What was not recorded is None, or empty.

    `input`, `output`, `system` and `tools` are as logged. `error` is "" for a failure without
    words. `events` hold `("input" or "output", message)`, and stand in for a side that is missing.
    `step` holds further fields for the step that this span asks for.
    """

    trace: str
    id: str = ""
    parent: str = ""
    name: str = ""
    kind: Kind = ""
    start: int = 0
    end: int = 0
    input: Any = None
    output: Any = None
    error: str | None = None
    call_id: str = ""
    system: Any = None
    tools: Any = None
    session: str = ""
    events: list[tuple[str, Any]] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    step: Json | None = None
    place: tuple[int, int] = (0, 0)  # the number of its file, and its line

    def update(self, later: "Span") -> None:
        """Take in another row about this span: its end, a log record, or a mere repeat."""
        events = self.events + [event for event in later.events if event not in self.events]
        scores = self.scores | later.scores
        for key, value in vars(later).items():
            if value or (value is not None and getattr(self, key) is None):
                setattr(self, key, value)
        self.events, self.scores = events, scores

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def first(fields: Json, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def word(fields: Json, *keys: str) -> str:
    """The same for an id or a name, which is always text."""
    for key in keys:
        if (value := fields.get(key)) and isinstance(value, str | int):
            return str(value)
    return ""


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def unquoted(value: Any) -> Any:
    """A text that was logged as JSON, without its quotes."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return from_json(value)
    return value


def failure(error: Any) -> str | None:
    """The words of an error that was logged as text or as an object."""
    if isinstance(error, dict) and error:
        return str(first(error, "message", "error") or error)
    return str(error) if error else None


def scores_of(pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    """The scores that are numbers or flags. A label has no agreed value."""
    return {str(name): float(value) for name, value in pairs if isinstance(value, int | float)}


def nanoseconds(time: Any) -> int:
    """A date, or a count since 1970 in any unit, which may be written as a string."""
    if isinstance(time, str) and time:
        try:
            time = int(time) if time.isdigit() else float(time)
        except ValueError:
            date = datetime.fromisoformat(time)
            return round(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1e6) * 1000
    elif isinstance(time, list):  # the JavaScript SDK's seconds and nanoseconds
        return int(time[0]) * 10**9 + int(time[1])
    if not time or time != time:
        return 0
    return int(
        time * (1 if time > 1e17 else 1000 if time > 1e14 else 10**6 if time > 1e11 else 10**9)
    )
