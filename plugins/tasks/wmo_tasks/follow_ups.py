"""What the user went on to ask after the turn that went wrong.

A fix changes that turn, and so could change what the agent does next. Those messages are replayed
as far as they would make sense had the mistake not been made.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from wmo_core import Message, Step, Task, steps_in
from wmo_tasks.traces import Turn, turns_of

_ID = re.compile(r"[\w-]*\d[\w-]*")


def follow_ups(task: Task, messages: Sequence[Message], wrong: Turn) -> list[str]:
    """They end with the last turn that called a tool."""
    writes = _writes(task, wrong)
    touched = _ids(
        text for step in writes for text in (step.action.key(), step.observation.content)
    )
    made = touched - _ids(step.action.key() for step in writes)
    made -= _ids(step.observation.content for step in _before(writes, messages[: wrong.end]))
    made -= _ids([task.system_prompt, *(m.content for m in task.history), task.instruction])

    def stands_alone(turn: Turn) -> bool:
        """Not if it speaks of what the wrong turn made, or writes to just the same records."""
        keys = [step.action.key() for step in steps_in(turn.reply)]
        named = [_named(task, step) for step in _writes(task, turn)]
        is_an_undoing = any(ids and ids <= touched for ids in named)
        return not is_an_undoing and made.isdisjoint(_ids([messages[turn.start].content, *keys]))

    later = [turn for turn in turns_of(messages) if turn.start > wrong.start]
    replayed = list(takewhile(stands_alone, later))
    last = max((turn.start for turn in replayed if turn.calls), default=0)
    return [messages[turn.start].content for turn in replayed if turn.start <= last]


def _writes(task: Task, turn: Turn) -> list[Step]:
    steps = (step for step in steps_in(turn.reply) if not step.observation.failed)
    return [step for step in steps if step.action.name not in (task.harmless or [])]


def _before(writes: Sequence[Step], messages: Sequence[Message]) -> Iterable[Step]:
    return takewhile(lambda step: step not in writes, steps_in(messages))


def _named(task: Task, write: Step) -> set[str]:
    """The ids in a write's arguments, less the user's own."""
    return _ids([write.action.without(task.free_text or []).key()]) - _ids(task.variables.values())


def _ids(texts: Iterable[str]) -> set[str]:
    return {found for text in texts for found in _ID.findall(text) if len(found) > 2}
