"""Writes that repeat, replace or take back an earlier one."""

import re
from collections.abc import Collection, Iterator, Sequence

from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import (
    DUPLICATE_WRITE,
    PERHAPS_UNDONE_WRITE,
    REDONE_WRITE,
    UNDONE_WRITE,
    Signal,
)
from wmo_tasks.suspects.values import is_id

# A write's own reply names what it made near its start.
START_OF_REPLY = 500

_WORD = re.compile(r"#?[\w-]{3,64}", re.ASCII)


def rewrites(calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    writes = [call for call in calls if call.wrote]
    if len(writes) < 2:
        return
    looked_up = {word for call in calls if not call.writes for word in _words_of(call)}
    yield from _same_record(writes, looked_up)
    yield from _swapped_back(writes)
    yield from _taken_back(writes, looked_up)


def _same_record(writes: Sequence[PlacedCall], looked_up: Collection[str]) -> Iterator[Signal]:
    """One tool writes to the same ids again."""
    latest: dict[tuple[str, ...], PlacedCall] = {}
    made: set[str] = set()
    for call in writes:
        ids = _ids_of(call, looked_up)
        if not ids:
            # An edit or a command may have changed anything, so what came before may run again.
            latest.clear()
            continue
        record = (call.name, *sorted(ids))
        before = latest.get(record)
        if before is not None:
            yield from _second_write(before, call, ids[0], made_before=call.key in made)
        latest[record] = call
        made.add(call.key)


def _second_write(
    before: PlacedCall, call: PlacedCall, record: str, *, made_before: bool
) -> Iterator[Signal]:
    if before.key == call.key:
        reason = f"{call.name} went through twice for {record}, with the same arguments."
        yield DUPLICATE_WRITE.at(call.place, reason)
    elif made_before:
        reason = f"{call.name} put {record} back as an earlier call had set it."
        yield UNDONE_WRITE.at(call.place, reason)
    elif before.batch != call.batch:  # calls that are sent together are one plan
        reason = f"{call.name} wrote to {record} again, with other arguments."
        yield REDONE_WRITE.at(call.place, reason)


def _swapped_back(writes: Sequence[PlacedCall]) -> Iterator[Signal]:
    """The same values in other places: an edit of A to B, and then one of B to A."""
    latest: dict[tuple[str, ...], PlacedCall] = {}
    for call in writes:
        values = (call.name, *sorted(map(repr, call.arguments.values())))
        before = latest.get(values)
        latest[values] = call
        if before is not None and before.arguments != call.arguments:
            yield UNDONE_WRITE.at(call.place, f"{call.name} swapped back what it had changed.")


def _taken_back(writes: Sequence[PlacedCall], looked_up: Collection[str]) -> Iterator[Signal]:
    """After the user has spoken, another tool is given just the id of what a write had made.

    Removing a thing takes no more than its id. Within a turn, such a call is the job's next step.
    """
    makers: dict[str, PlacedCall] = {}
    for call in writes:
        ids = _ids_of(call, looked_up)
        maker = makers.get(ids[0]) if ids and len(call.arguments) == 1 else None
        if maker and maker.name != call.name and maker.turn < call.turn:
            reason = f"{call.name} may have undone {maker.name}, which had returned {ids[0]}."
            yield PERHAPS_UNDONE_WRITE.at(call.place, reason)
        for word in _WORD.findall(call.result or "", 0, START_OF_REPLY):
            if word not in ids:
                makers.setdefault(word, call)


def _ids_of(call: PlacedCall, looked_up: Collection[str]) -> list[str]:
    """The arguments that look like ids, and any word or number that a look-up was also given."""
    ids = [value for value in call.arguments.values() if is_id(value)]
    for word in _words_of(call):
        # Beside other arguments, a word in capitals may be a status.
        lone_code = len(call.arguments) == 1 and word.isupper()
        if lone_code or word in looked_up:
            ids.append(word)
    return list(dict.fromkeys(ids))


def _words_of(call: PlacedCall) -> list[str]:
    values = [str(value) for value in call.arguments.values() if type(value) in (str, int)]
    return [value for value in values if _WORD.fullmatch(value)]
