"""Put a harness's worked examples before the model, in the form that it learns best from."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

from wmo_core import Message
from wmo_harness.text_calls import as_text

Examples = Sequence[Sequence[Message]]


def _template(name: str) -> Template:
    return Template((files(__package__) / "prompts" / name).read_text(encoding="utf-8"))


_NOTE_ON_TURNS = _template("examples-played.md")
_NOTE_WITH_EXAMPLES = _template("examples-told.md")


def examples_as_turns(messages: Sequence[Message], examples: Examples) -> list[Message]:
    """As earlier turns of the chat. A small model follows those, and overlooks its prompt."""
    if not examples:
        return list(messages)
    turns: list[Message] = []
    for example in examples:
        turns += _up_to_last_reply(example)
    requests = [message for message in turns if message.role == "user"]
    return _with_note(messages, _NOTE_ON_TURNS.substitute(count=len(requests)), turns)


def examples_in_prompt(messages: Sequence[Message], examples: Examples) -> list[Message]:
    """In the system prompt, where they cannot be mistaken for calls that were really made."""
    if not examples:
        return list(messages)
    transcripts = "\n\n".join(map(_transcript, examples))
    return _with_note(messages, _NOTE_WITH_EXAMPLES.substitute(examples=transcripts), [])


def _transcript(example: Sequence[Message]) -> str:
    return "\n".join(f"{turn.role}: {turn.content}" for turn in as_text(example, ()))


def _up_to_last_reply(example: Sequence[Message]) -> Sequence[Message]:
    """Up to the agent's last message, or the next request would run on from a tool's result."""
    ends = (index for index, message in enumerate(example, 1) if message.role == "assistant")
    return example[: max(ends, default=0)]


def _with_note(messages: Sequence[Message], note: str, turns: list[Message]) -> list[Message]:
    """The chat with a note at the end of its system prompt, and `turns` straight after that."""
    prompt = [message.content for message in messages if message.role == "system"]
    system = Message(role="system", content="\n\n".join([*prompt, note]).strip())
    return [system, *turns, *(message for message in messages if message.role != "system")]
