"""An episode, arranged for reading."""

from collections.abc import Iterator
from dataclasses import dataclass

from wmo_core import Action, Episode, Message, Step, ToolCall, calls_in


@dataclass(frozen=True)
class TranscriptEntry:
    """Something said, or a call with its result and the rung that gave it."""

    role: str
    text: str = ""
    call: ToolCall | None = None
    rung: str = ""
    is_error: bool = False


def transcript(episode: Episode) -> Iterator[TranscriptEntry]:
    unshown_steps = list(episode.steps)
    calls_and_results = iter(calls_in(episode.messages))
    for message in episode.messages or _as_messages(episode):
        if message.content and message.role != "tool":
            yield TranscriptEntry(message.role, message.content)
        for call in message.tool_calls:
            _, result = next(calls_and_results, (call, None))
            if step := _take_step(call, unshown_steps):
                answer = step.observation
                rung = str(answer.metadata.get("source", "real"))
                yield TranscriptEntry("call", answer.content, call, rung, answer.is_error)
            else:  # the loop's own tools, such as submit, never reach the world
                yield TranscriptEntry("call", result.content if result else "", call, "harness")


def _take_step(call: ToolCall, steps: list[Step]) -> Step | None:
    """Remove and return the first of the steps that made this call."""
    key = Action.of(call).key()
    for index, step in enumerate(steps):
        if step.action.key() == key:
            return steps.pop(index)
    return None


def _as_messages(episode: Episode) -> list[Message]:
    """A conversation for an episode that kept only its steps and its answer."""
    actions = [step.action for step in episode.steps]
    calls = [ToolCall(name=action.name or "", arguments=action.arguments) for action in actions]
    return [
        Message(role="assistant", tool_calls=calls),
        Message(role="assistant", content=episode.answer),
    ]
