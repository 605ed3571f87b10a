"""A candidate's outcomes, arranged by task, and an episode arranged for reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from wmo_core import Action, Episode, Message, Outcome, ToolCall, calls_in

Key = tuple[str, str]  # a stage, and a task
WHOLE = ("benchmark", "score")
STAGES = ("test", "validation", "train", "benchmark", "tasks")


@dataclass
class Result:
    """All of one candidate's outcomes on one task."""

    outcomes: list[Outcome] = field(default_factory=list)
    lower_is_better: bool = False

    @property
    def score(self) -> float | None:
        scores = [outcome.score for outcome in self.outcomes if outcome.score is not None]
        return fmean(scores) if scores else None

    @property
    def unknown(self) -> bool:
        return any(outcome.unknown for outcome in self.outcomes)

    @property
    def note(self) -> str:
        return self.outcomes[-1].error or self.outcomes[-1].reason

    def against(self, other: "Result | None") -> str:
        """`won`, `lost` or `tied`, or "" where one side was not played or not judged."""
        if other is None or self._merit is None or other._merit is None:
            return ""
        if self.score is None and other.score:  # a crash is worse than even a negative score
            return "lost"
        if self._merit > other._merit and not self.unknown:
            return "won"
        return "lost" if self._merit < other._merit else "tied"

    @property
    def _merit(self) -> float | None:
        if self.score is not None:
            return -self.score if self.lower_is_better else self.score
        crashed = any(outcome.owner == "candidate" for outcome in self.outcomes)
        worst = float("-inf") if self.lower_is_better else 0
        return worst if crashed else None


def by_task(outcomes: Sequence[tuple[str, str, Outcome]], metric: str) -> dict[Key, Result]:
    """Runs of a whole benchmark are pooled: one row for their score, and one for each part."""
    results: dict[Key, Result] = {}
    for _, stage, outcome in outcomes:
        rows = [((stage, outcome.task_id), outcome)]
        if stage not in STAGES:
            rows = [(WHOLE, outcome), *((("tasks", part.task_id), part) for part in outcome.parts)]
        for key, one in rows if not outcome.retry else ():
            if key not in results:
                results[key] = Result(lower_is_better=(one.metric or metric) == "min")
            results[key].outcomes.append(one)
    return results


def in_order(keys: set[Key]) -> list[Key]:
    """The proof's tasks first, and task 2 before task 10."""
    return sorted(keys, key=lambda key: (STAGES.index(key[0]), len(key[1]), key[1]))


@dataclass(frozen=True)
class Turn:
    """Something said, or a call with its result and the rung that gave it."""

    role: str
    text: str = ""
    call: ToolCall | None = None
    rung: str = ""
    is_error: bool = False


def turns(episode: Episode) -> Iterator[Turn]:
    waiting = list(episode.steps)
    results = iter(calls_in(episode.messages))
    for message in episode.messages or _as_messages(episode):
        if message.content and message.role != "tool":
            yield Turn(message.role, message.content)
        for call in message.tool_calls:
            result, key = next(results, (call, None))[1], Action.of(call).key()
            if step := next((step for step in waiting if step.action.key() == key), None):
                waiting.remove(step)
                seen = step.observation
                yield Turn(
                    "call",
                    seen.content,
                    call,
                    str(seen.metadata.get("source", "real")),
                    seen.is_error,
                )
            else:  # the loop's own tools, such as submit, never reach the world
                yield Turn("call", result.content if result else "", call, "harness")


def _as_messages(episode: Episode) -> list[Message]:
    calls = [
        ToolCall(name=s.action.name or "", arguments=s.action.arguments) for s in episode.steps
    ]
    return [
        Message(role="assistant", tool_calls=calls),
        Message(role="assistant", content=episode.answer),
    ]
