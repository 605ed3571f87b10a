"""Keep tasks apart by id, and together by group where they are the same task."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence

from wmo_core import Action, Task, ToolCall, Trace


def regrouped(tasks: Sequence[Task], traces: Sequence[Trace]) -> list[Task]:
    """The tasks with unique ids. Groups that share a task, or are trials of one, are made one.

    Otherwise a proposer could learn in training the very task that it is later tested on.
    """
    merged_into: dict[str, str] = {}

    def leader(group: str) -> str:
        while group in merged_into:
            merged_into[group] = merged_into.get(merged_into[group], merged_into[group])
            group = merged_into[group]
        return group

    marks = [(task.group or task.task_id, _content(task)) for task in tasks]
    marks += [(t.group or t.trace_id, mark) for t in traces for mark in _marks_of_a_trial(t)]
    first_seen: dict[bytes, str] = {}
    for own, mark in marks:
        low, high = sorted([leader(own), leader(first_seen.setdefault(mark, own))])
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
    expected = sorted(_keys(task.expected or [], task.free_text or []))
    # A task that expects no call is told from another by the records that it starts from.
    return _hash(history, task.instruction, expected or task.start)


def _marks_of_a_trial(trace: Trace) -> set[bytes]:
    """Two traces are trials of one task if one prompt and request led to the same result."""
    if trace.group not in (None, trace.trace_id):  # its log has said which task it is
        return set()
    opening = _hash(trace.system_prompt, " ".join((trace.task or "").lower().split())).hex()
    seen = [(step.action.key(), step.observation.content) for step in trace.steps]
    said = [message.content for message in trace.messages if message.role == "user"]
    return {_hash(opening, one) for one in seen} or {_hash(opening, said)}


def _keys(calls: Iterable[ToolCall], free_text: Sequence[str] = ()) -> list[str]:
    return [Action.of(call).without(free_text).key() for call in calls]


def _hash(*facts: object) -> bytes:
    return hashlib.blake2b(json.dumps(facts).encode()).digest()
