"""Put a harness's worked examples before the model, in the form that it learns best from."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

from wmo_core import Message
from wmo_harness.text_calls import as_text

Examples = Sequence[Sequence[Message]]

_PLAYED, _TOLD = (
    Template((files(__package__) / f"prompts/examples-{form}.md").read_text(encoding="utf-8"))
    for form in ("played", "told")
)


def examples_played(messages: Sequence[Message], examples: Examples) -> list[Message]:
    """As earlier turns of the chat. A small model follows those, and overlooks its prompt."""
    if not examples:
        return list(messages)
    played = [message for example in examples for message in _closed(example)]
    note = _PLAYED.substitute(count=sum(message.role == "user" for message in played))
    return _with_note(messages, note, played)


def examples_told(messages: Sequence[Message], examples: Examples) -> list[Message]:
    """In the system prompt, where they cannot be mistaken for calls that were really made."""
    if not examples:
        return list(messages)
    transcripts = (
        "\n".join(f"{turn.role}: {turn.content}" for turn in as_text(example, ()))
        for example in examples
    )
    return _with_note(messages, _TOLD.substitute(examples="\n\n".join(transcripts)), [])


def _closed(example: Sequence[Message]) -> Sequence[Message]:
    """Up to the agent's last message, or the next request would run on from a tool's result."""
    ends = (index for index, message in enumerate(example, 1) if message.role == "assistant")
    return example[: max(ends, default=0)]


def _with_note(messages: Sequence[Message], note: str, played: list[Message]) -> list[Message]:
    prompt = [message.content for message in messages if message.role == "system"]
    system = Message(role="system", content="\n\n".join([*prompt, note]).strip())
    return [system, *played, *(message for message in messages if message.role != "system")]
