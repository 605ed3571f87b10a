"""Tell when two tasks are the same task, within one set of tasks or from one run to the next."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence

from wmo_core import Message, Task, ToolCall

# What ends or breaks a sentence. Before a digit it may be part of a number.
_PUNCTUATION = re.compile(r"[.,;:!?。¿¡]+(?!\d)")


def content_of(task: Task) -> str:
    """A digest that is equal for copies: tasks that ask the same, and check the same.

    Ids, metadata, case, spacing and punctuation do not count. With nothing to check, a judge
    decides by the records that the task starts from, so then those do.
    """
    checks = [_calls(task.expected or []), sorted(task.gold), sorted(task.outputs)]
    return _digest([_request(task), checks if any(checks) else task.start])


def marks_of(task: Task) -> set[str]:
    """Digests of which one stays the same if the task is renamed, edited or cut anew."""
    marks = {content_of(task), _digest([task.task_id, _request(task)])}
    if task.expected or task.gold or task.outputs:
        checks = [_calls(task.expected or []), task.gold, task.outputs]
        marks.add(_digest([task.task_id, *checks]))
    if task.start:
        opening = [message.content for message in task.history if message.role == "user"]
        marks.add(_digest([task.start, opening[0] if opening else task.instruction]))
    return marks


def _request(task: Task) -> list[object]:
    history = [_message(message) for message in task.history]
    return [history, task.instruction, task.follow_ups, task.variables]


def _message(message: Message) -> list[object]:
    return [message.role, message.content, _calls(message.tool_calls)]


def _calls(calls: Sequence[ToolCall]) -> list[object]:
    return [[call.name, call.arguments] for call in calls]


def _digest(content: object) -> str:
    text = json.dumps(_folded(content), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _folded(value: object) -> object:
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).casefold()
        return "".join(_PUNCTUATION.sub("", text).split())
    if isinstance(value, list):
        return [_folded(item) for item in value]
    if isinstance(value, dict):
        return {key: _folded(item) for key, item in value.items()}
    return value
