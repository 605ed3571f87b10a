"""Writes that repeat, replace or take back an earlier one."""

from collections.abc import Iterator, Sequence

from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import DUPLICATE_WRITE, REDONE_WRITE, UNDONE_WRITE, Signal
from wmo_tasks.suspects.values import is_id


def rewrites(calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    writes = [call for call in calls if call.wrote]
    yield from _same_record(writes)
    yield from _swapped_back(writes)


def _same_record(writes: Sequence[PlacedCall]) -> Iterator[Signal]:
    """One tool writes to the same ids again. With no id, it may be a command that is run again."""
    latest: dict[tuple[str, tuple[str, ...]], PlacedCall] = {}
    made: set[str] = set()
    for call in writes:
        ids = _ids_of(call)
        if not ids:
            continue
        before = latest.get((call.name, ids))
        latest[call.name, ids] = call
        if before is None:
            pass
        elif before.key == call.key:
            reason = f"{call.name} went through twice for {ids[0]}, with the same arguments."
            yield DUPLICATE_WRITE.at(call.place, reason)
        elif call.key in made:
            reason = f"{call.name} put {ids[0]} back as an earlier call had set it."
            yield UNDONE_WRITE.at(call.place, reason)
        elif before.batch != call.batch:
            reason = f"{call.name} wrote to {ids[0]} again, with other arguments."
            yield REDONE_WRITE.at(call.place, reason)
        made.add(call.key)


def _swapped_back(writes: Sequence[PlacedCall]) -> Iterator[Signal]:
    """The same values in other places: an edit of A to B, and then one of B to A."""
    latest: dict[tuple[str, ...], PlacedCall] = {}
    for call in writes:
        values = (call.name, *sorted(map(repr, call.arguments.values())))
        before = latest.get(values)
        latest[values] = call
        if before is not None and before.arguments != call.arguments:
            yield UNDONE_WRITE.at(call.place, f"{call.name} swapped back what it had changed.")


def _ids_of(call: PlacedCall) -> tuple[str, ...]:
    return tuple(sorted(value for value in call.arguments.values() if is_id(value)))
