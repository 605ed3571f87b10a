"""Calls that were made again and told the agent nothing new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import LOOP, REPEATED_CALL, Signal

CALLS_IN_A_LOOP = 3


def repeated_calls(calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    repeats = [same for same in _equal_calls(calls) if len(same) > 1]
    polling = _places_of_polling(repeats)
    for same in repeats:
        if same[1].place in polling:
            continue
        kind = LOOP if len(same) >= CALLS_IN_A_LOOP else REPEATED_CALL
        reason = f"{same[0].name} was called {len(same)} times with the same arguments and result."
        yield kind.at(same[1].place, reason)


def _places_of_polling(repeats: Sequence[Sequence[PlacedCall]]) -> set[int]:
    """The stretches in which a repeated call's answer changed in the end.

    There the agent was polling, paging or retrying, and any call that it made to wait is as right.
    """
    places: set[int] = set()
    reached = 0
    for same in repeats:
        if any(call.result != same[0].result for call in same):
            places.update(range(max(same[0].place, reached), same[-1].place + 1))
            reached = max(reached, same[-1].place)
    return places


def _equal_calls(calls: Sequence[PlacedCall]) -> list[list[PlacedCall]]:
    """Groups of equal calls with no reason between them to expect another answer.

    A user's message is such a reason, and so is a write that was not made before: a test may run
    again after each new edit, but the same edit and test over and over are a loop.
    """
    groups: dict[tuple[str, int, int], list[PlacedCall]] = defaultdict(list)
    writes: set[str] = set()
    for call in calls:
        if call.wrote:
            writes.add(call.key)
        if call.result is not None:
            groups[call.key, call.turn, len(writes)].append(call)
    return list(groups.values())
