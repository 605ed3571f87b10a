"""Find where a conversation departs from the calls that a person says were right.

A person may list every call of the conversation, or only those that should replace the mistake.
"""

from collections.abc import Sequence
from typing import NamedTuple

from wmo_core import Message, Task, ToolCall, calls_in
from wmo_tasks.failed_turns import comparison_key, writes_that_worked
from wmo_tasks.traces import Turn, turn_at, turns_of


class Departure(NamedTuple):
    """The turn that went wrong, the calls `due` in it, and those that may come `later`."""

    turn: Turn
    due: list[ToolCall]
    later: list[ToolCall]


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

    def replacements_in(self, turn: Turn) -> list[ToolCall]:
        """The calls never made that look like the right form of one of this turn's writes."""
        wrong = self.unlisted[turn.start]
        return [call for call in self.never_made if any(_is_about(call, one) for one in wrong)]


def departure(
    base: Task, messages: Sequence[Message], given: Sequence[ToolCall], place: int | None
) -> Departure | None:
    """`place` is that of a message known to have gone wrong. None if just these calls were made."""
    turns = turns_of(messages)
    found = _Comparison(base, turns, given)
    lookups = [call for call in given if call.name in (base.harmless or [])]
    wrong = [turn for turn in turns if found.unlisted[turn.start]]
    if not turns or not (wrong or found.never_made or _not_made(lookups, messages)):
        return None

    pointed_at = turn_at(messages, place) if place is not None else None
    replaced = [turn for turn in wrong if found.replacements_in(turn)]
    turn = pointed_at or next(iter(replaced or wrong), None) or last_to_act(base, turns)
    following = [one for one in turns if one.start > turn.start]
    for_later_turns = [
        call
        for one in following
        for call in found.replacements_in(one)
        if call not in found.replacements_in(turn)
    ]
    due = [
        *_not_made(lookups, [*messages[: turn.start], *messages[turn.end :]]),
        *found.listed[turn.start],
        *(call for call in found.never_made if call not in for_later_turns),
    ]
    made_later = [call for one in following for call in found.listed[one.start]]
    return Departure(turn, due, [*made_later, *for_later_turns])


def last_to_act(base: Task, turns: Sequence[Turn]) -> Turn:
    """The last turn that wrote, or else that called, or else that replied."""
    writing = [turn for turn in turns if turn.writes(base.harmless or [])]
    calling = [turn for turn in turns if turn.calls]
    replying = [turn for turn in turns if turn.reply]
    return (writing or calling or replying or turns)[-1]


def _is_about(right: ToolCall, wrong: ToolCall) -> bool:
    """Whether the two name the same record, which a call's first argument usually does."""
    subject = next(iter(right.arguments.values()), None)
    return right.name == wrong.name if subject is None else subject in wrong.arguments.values()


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
