"""Keep tasks apart by id, and together by group where they are the same task."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence

from wmo_core import Action, Task, ToolCall


def regrouped(tasks: Sequence[Task]) -> list[Task]:
    """The tasks with unique ids, and with groups that share an identical task made one.

    Otherwise a proposer could learn in training the very task that it is later tested on.
    """
    merged_into: dict[str, str] = {}

    def leader(group: str) -> str:
        while group in merged_into:
            merged_into[group] = merged_into.get(merged_into[group], merged_into[group])
            group = merged_into[group]
        return group

    first_seen: dict[bytes, str] = {}
    for task in tasks:
        own = task.group or task.task_id
        low, high = sorted([leader(own), leader(first_seen.setdefault(_content(task), own))])
        if low != high:
            merged_into[high] = low

    uses: Counter[str] = Counter()
    result = []
    for task in tasks:
        uses[task.task_id] += 1
        suffix = f"-{uses[task.task_id]}" if uses[task.task_id] > 1 else ""
        changes = {"task_id": task.task_id + suffix, "group": leader(task.group or task.task_id)}
        result.append(task.model_copy(update=changes))
    return result


def _content(task: Task) -> bytes:
    """Call ids are left out, since they differ between recordings of the same conversation."""
    history = [(m.role, m.content, _keys(m.tool_calls)) for m in task.history]
    facts = [history, task.instruction, sorted(_keys(task.expected or []))]
    return hashlib.blake2b(json.dumps(facts).encode()).digest()


def _keys(calls: Iterable[ToolCall]) -> list[str]:
    return [Action.of(call).key() for call in calls]
