"""Cut a short worked example from a task: a request, and how it was served well."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wmo_core import Message, Outcome, Task, ToolCall, split_reasoning

LONGEST_TEXT = 400


@dataclass(frozen=True)
class Example:
    """A worked example: a few messages, and the id of the task that they were cut from."""

    task: str
    messages: Sequence[Message]

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.tool_calls]

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(sorted({call.name for call in self.calls}))

    @property
    def size(self) -> int:
        """How many characters of it the model reads."""
        written = sum(len(call.name) + len(json.dumps(call.arguments)) for call in self.calls)
        return written + sum(len(message.content) for message in self.messages)

    @property
    def invented(self) -> int:
        """Codes in its calls that nothing before them shows. They would teach making values up."""
        seen, count = "", 0
        for message in self.messages:
            seen += f"\n{message.content}"
            for call in message.tool_calls:
                count += len([code for code in _codes(call) if code not in seen])
        return count

    def line(self) -> str:
        messages = [m.model_dump(mode="json", exclude_defaults=True) for m in self.messages]
        return json.dumps({"task": self.task, "messages": messages}, ensure_ascii=False)


def example_of(task: Task, outcome: Outcome | None) -> Example | None:
    """One turn in which the task was served well: if it can be, the first that makes a call."""
    if task.guard or (task.label == "failed" and not task.expected):
        return None  # nobody knows the right calls, and a judge may pass an agent that does nothing
    turns = _turns([*task.history, *_request(task), *_good_response(task, outcome)])
    first_own = len([message for message in task.history if message.role == "user"])
    usable = [place for place in range(first_own, len(turns)) if _is_sound(turns[place])]
    if not usable:
        return None
    with_calls = [place for place in usable if any(m.tool_calls for m in turns[place])]
    place = (with_calls or usable)[0]
    alone = Example(task.task_id, turns[place])
    if place == 0:
        return alone
    # A turn such as "Yes, go ahead" makes sense only after the turn before it.
    in_context = Example(task.task_id, turns[place - 1] + turns[place])
    return in_context if in_context.invented < alone.invented else alone


def _request(task: Task) -> list[Message]:
    if task.conversation:
        return []  # its instruction is the played user's brief, which the agent never sees
    return [Message(role="user", content=task.instruction)]


def _good_response(task: Task, outcome: Outcome | None) -> list[Message]:
    """From the task's trace, else from an episode that passed, else from what it expects."""
    if task.reference:
        return task.reference
    passed = outcome.episode if outcome and outcome.score == 1 and not outcome.in_doubt else None
    if passed and passed.messages:
        return passed.messages
    if task.conversation:
        return []
    if task.expected:
        return [Message(role="assistant", tool_calls=task.expected)]
    if task.expected is None and len(task.outputs) == 1:
        return [Message(role="assistant", content=task.outputs[0])]
    return []


def _turns(messages: Sequence[Message]) -> list[list[Message]]:
    """Each message of the user's with all that answers it, shortened."""
    turns: list[list[Message]] = []
    for message in messages:
        if message.role == "user":
            turns.append([])
        if turns and message.role != "system":
            turns[-1].append(_shortened(message))
    return turns


def _is_sound(turn: Sequence[Message]) -> bool:
    """Whether a turn has an answer, and no mistake for the agent to copy."""
    answer = turn[1:]
    for message in answer:
        if message.is_error or any(call.unparsed for call in message.tool_calls):
            return False
    return any(message.content or message.tool_calls for message in answer)


def _shortened(message: Message) -> Message:
    text = message.content
    if message.role == "assistant":
        text = split_reasoning(text).said
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}…"
    return message.model_copy(update={"content": text, "reasoning": None})


def _codes(call: ToolCall) -> Iterator[str]:
    """Ids and long numbers. A date is left out, since it is worked out and not copied."""
    for word in re.findall(r"[\w-]+", json.dumps([*call.arguments.values()], ensure_ascii=False)):
        if re.search(r"\d", word) and re.search(r"[^\W\d_]|^\d{3,}$", word):
            yield word
