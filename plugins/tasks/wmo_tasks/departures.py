"""Find where a conversation departs from the calls that a person says were right.

A person may list every call of the conversation, or only those that should replace the mistake.
"""

from collections.abc import Sequence
from typing import NamedTuple

from wmo_core import Message, Task, ToolCall, calls_in
from wmo_tasks.failed_turns import comparison_key, writes_that_worked
from wmo_tasks.traces import Turn, turn_at, turns_of


class Departure(NamedTuple):
    """The turn that went wrong, the calls `due` in it, and those that may come `later`.

    `unjudged` are the writes of later turns that the person neither listed nor replaced.
    """

    turn: Turn
    due: list[ToolCall]
    later: list[ToolCall]
    unjudged: list[ToolCall]


class _Comparison:
    """Each turn's writes, by its start: those that the person `listed`, and the `unlisted`."""

    def __init__(self, base: Task, turns: Sequence[Turn], given: Sequence[ToolCall]) -> None:
        harmless = base.harmless or []
        self.never_made = [call for call in given if call.name not in harmless]
        self.listed: dict[int, list[ToolCall]] = {turn.start: [] for turn in turns}
        self.unlisted: dict[int, list[ToolCall]] = {turn.start: [] for turn in turns}
        for turn in turns:
            for made in writes_that_worked(turn, harmless):
                key = comparison_key(made, base)
                same = [call for call in self.never_made if comparison_key(call, base) == key]
                if same:
                    self.never_made.remove(same[0])
                    self.listed[turn.start].append(same[0])
                else:
                    self.unlisted[turn.start].append(made)

    def turns_replaced_by(self, call: ToolCall) -> list[int]:
        """The starts of the turns whose unlisted writes are most like this call, if any is."""
        likeness = {
            start: max(_likeness(call, write) for write in writes)
            for start, writes in self.unlisted.items()
            if writes
        }
        most = max(likeness.values(), default=0)
        return [start for start, value in likeness.items() if value == most and most]

    def unjudged_after(self, wrong: Turn, replacements: Sequence[ToolCall]) -> list[ToolCall]:
        """There are none if the person listed a right write: they then list them all."""
        if any(self.listed.values()):
            return []
        replaced = {start for call in replacements for start in self.turns_replaced_by(call)}
        return [
            write.model_copy(update={"id": ""})
            for start, writes in self.unlisted.items()
            if start > wrong.start and start not in replaced
            for write in writes
        ]


def departure(
    base: Task, messages: Sequence[Message], given: Sequence[ToolCall], place: int | None
) -> Departure | None:
    """`place` is that of a message known to have gone wrong.

    None if just these calls were made, or if nothing tells which turn they are meant for. A guess
    would make a task that forbids what was right.
    """
    turns = turns_of(messages)
    found = _Comparison(base, turns, given)
    lookups = [call for call in given if call.name in (base.harmless or [])]
    wrong = [turn for turn in turns if found.unlisted[turn.start]]
    if not turns or not (wrong or found.never_made or _not_made(lookups, messages)):
        return None
    turn = None if place is None else turn_at(messages, place)
    turn = turn or _first_wrong_turn(found, wrong, last_to_act(base, turns))
    if turn is None:
        return None

    other_turns = [*messages[: turn.start], *messages[turn.end :]]
    due = _not_made(lookups, other_turns) + found.listed[turn.start]
    later = [call for start, calls in found.listed.items() if start > turn.start for call in calls]
    # One new call for a known mistake is meant for it, whichever write it looks most like.
    is_one_call_for_one_step = len(found.never_made) == 1 and place is not None
    for call in found.never_made:
        starts = found.turns_replaced_by(call)
        if starts and min(starts) > turn.start and not is_one_call_for_one_step:
            later.append(call)
        else:
            due.append(call)
    return Departure(turn, due, later, found.unjudged_after(turn, later))


def last_to_act(base: Task, turns: Sequence[Turn]) -> Turn:
    """The last turn that wrote, or else that called, or else that replied."""
    writing = [turn for turn in turns if turn.writes(base.harmless or [])]
    calling = [turn for turn in turns if turn.calls]
    replying = [turn for turn in turns if turn.reply]
    return (writing or calling or replying or turns)[-1]


def _first_wrong_turn(found: _Comparison, wrong: Sequence[Turn], last: Turn) -> Turn | None:
    """`wrong` are the turns with a write that the person did not list."""
    if not wrong:
        return last
    if len(wrong) == 1 or any(found.listed.values()):  # one who lists a right write lists them all
        return wrong[0]
    replaced = [found.turns_replaced_by(call) for call in found.never_made]
    certain = [starts[0] for starts in replaced if len(starts) == 1]
    return next((turn for turn in wrong if turn.start in certain), None)


def _likeness(right: ToolCall, wrong: ToolCall) -> int:
    """How many values two calls share, and one more if they are to one tool."""
    shared = [value for value in right.arguments.values() if value in wrong.arguments.values()]
    return len(shared) + (right.name == wrong.name)


def _not_made(calls: Sequence[ToolCall], messages: Sequence[Message]) -> list[ToolCall]:
    """Those for which the conversation has no call with all of their arguments."""
    made = [call for call, _ in calls_in(messages, inner=True)]
    return [
        call
        for call in calls
        if not any(
            call.name == other.name and call.arguments.items() <= other.arguments.items()
            for other in made
        )
    ]
