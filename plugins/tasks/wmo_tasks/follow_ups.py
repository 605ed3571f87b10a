"""What the user went on to ask after the turn that went wrong.

A fix changes that turn, and so could change what the agent does next. Those messages are replayed
as far as they would make sense had the mistake not been made.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from wmo_core import Message, Step, Task, steps_in
from wmo_tasks.suspects.dialogue import complaints
from wmo_tasks.traces import Turn, turns_of

_ID = re.compile(r"(?<![\w-])[\w-]*\d[\w-]*")


def follow_ups(task: Task, messages: Sequence[Message], wrong: Turn) -> list[str]:
    """The user's messages after the `wrong` turn, up to the last one that was answered.

    They stop before a turn that rests on the mistake: one that speaks of something that the wrong
    turn created, or that writes to just the same records, and so may be undoing it. So does a
    complaint that no call follows.
    """
    writes = _writes(task, wrong)
    passed_in = _ids(step.action.key() for step in writes)
    returned = _ids(step.observation.content for step in writes)
    created = returned - passed_in - _ids_known_before(writes, task, messages[: wrong.end])
    touched = passed_in | returned

    def is_independent(turn: Turn) -> bool:
        for write in _writes(task, turn):
            written_to = _ids_written_to(task, write)
            if written_to and written_to <= touched:
                return False
        calls = [step.action.key() for step in steps_in(turn.reply)]
        return created.isdisjoint(_ids([messages[turn.start].content, *calls]))

    later = [turn for turn in turns_of(messages) if turn.start > wrong.start]
    replayed = list(takewhile(is_independent, later))
    last_call = max((turn.start for turn in replayed if turn.calls), default=wrong.start)
    complained = {signal.message for signal in complaints(messages)}
    replayed = list(
        takewhile(lambda turn: turn.start <= last_call or turn.start not in complained, replayed)
    )
    while replayed and not replayed[-1].reply:
        replayed.pop()
    return [messages[turn.start].content for turn in replayed]


def _writes(task: Task, turn: Turn) -> list[Step]:
    steps = (step for step in steps_in(turn.reply) if not step.observation.failed)
    return [step for step in steps if step.action.name not in (task.harmless or [])]


def _ids_known_before(writes: Sequence[Step], task: Task, messages: Sequence[Message]) -> set[str]:
    """The ids in the prompt, the conversation and the results that came before the writes."""
    earlier_steps = takewhile(lambda step: step not in writes, steps_in(messages))
    results = [step.observation.content for step in earlier_steps]
    history = [message.content for message in task.history]
    return _ids([task.system_prompt, *history, task.instruction, *results])


def _ids_written_to(task: Task, write: Step) -> set[str]:
    """The ids in a write's arguments, less the user's own."""
    return _ids([write.action.without(task.free_text or []).key()]) - _ids(task.variables.values())


def _ids(texts: Iterable[str]) -> set[str]:
    return {found for text in texts for found in _ID.findall(text) if len(found) > 2}
