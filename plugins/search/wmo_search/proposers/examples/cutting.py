"""Cut a short worked example from a task: a request, and how it was served well."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from wmo_core import Message, Outcome, Task, ToolCall

LONGEST_TEXT = 400


@dataclass(frozen=True)
class Example:
    task: str
    messages: Sequence[Message]

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(sorted({call.name for m in self.messages for call in m.tool_calls}))

    @property
    def size(self) -> int:
        """How many characters of it the model reads."""
        calls = [call for message in self.messages for call in message.tool_calls]
        written = sum(len(call.name) + len(json.dumps(call.arguments)) for call in calls)
        return written + sum(len(message.content) for message in self.messages)

    @property
    def invented(self) -> int:
        """Codes in its calls that nothing before them shows. They would teach making values up."""
        seen, count = "", 0
        for message in self.messages:
            seen += f"\n{message.content}"
            count += sum(code not in seen for call in message.tool_calls for code in _codes(call))
        return count

    def line(self) -> str:
        messages = [m.model_dump(mode="json", exclude_defaults=True) for m in self.messages]
        return json.dumps({"task": self.task, "messages": messages}, ensure_ascii=False)


def example_of(task: Task, outcome: Outcome | None) -> Example | None:
    """From the task's trace, else from an episode that passed, else from its expected calls."""
    passed = outcome.episode if outcome and outcome.score == 1 and not outcome.unknown else None
    if task.label == "failed" and not task.expected:
        return None  # nobody knows the right calls, and a judge may pass an agent that does nothing
    served = task.reference or (passed.messages if passed else [])
    # The instruction of a conversation is the played user's brief, and the agent never sees it.
    opening = [] if task.conversation else [Message(role="user", content=task.instruction)]
    if opening and not served and task.expected:
        served = [Message(role="assistant", tool_calls=task.expected)]
    elif opening and not served and task.expected is None and len(task.outputs) == 1:
        served = [Message(role="assistant", content=task.outputs[0])]
    chat = [_shortened(m) for m in (*task.history, *opening, *served) if m.role != "system"]
    starts = [index for index, message in enumerate(chat) if message.role == "user"]
    own = sum(message.role == "user" for message in task.history)
    turns = [turn for turn in list(pairwise([*starts, len(chat)]))[own:] if _sound(chat, *turn)]
    if not turns:
        return None
    start, end = max(turns, key=lambda turn: any(m.tool_calls for m in chat[slice(*turn)]))
    # A turn such as "Yes, go ahead" makes sense only after the turn before it.
    earlier = [index for index in starts if index < start][-1:]
    cuts = [Example(task.task_id, chat[first:end]) for first in (start, *earlier)]
    return min(cuts, key=lambda example: example.invented)


def _sound(chat: Sequence[Message], start: int, end: int) -> bool:
    """Whether a turn has an answer, and no mistake for the agent to copy."""
    answer = chat[start + 1 : end]
    broken = any(m.is_error or any(call.unparsed for call in m.tool_calls) for m in answer)
    return not broken and any(message.content or message.tool_calls for message in answer)


def _shortened(message: Message) -> Message:
    text = message.content
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}…"
    return message.model_copy(update={"content": text, "reasoning": None})


def _codes(call: ToolCall) -> Iterator[str]:
    """Ids and long numbers. A date is left out, since it is worked out and not copied."""
    for word in re.findall(r"[\w-]+", json.dumps([*call.arguments.values()], ensure_ascii=False)):
        if re.search(r"\d", word) and re.search(r"[^\W\d_]|^\d{3,}$", word):
            yield word
