"""The key under which a result is recorded: the call, and the state that it was made in."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from wmo_world.calls import Call, digest
from wmo_world.dependencies import Dependencies


class Scope(IntEnum):
    """What two states must share to count as equal, from the least to the most.

    `UNTOUCHED` is `TOUCHING_WRITES` where there are none. It is trusted apart from the rest.
    """

    UNTOUCHED = 0
    TOUCHING_WRITES = 1
    ALL_WRITES = 2
    ALL_WRITES_AND_TASK = 3


class StateKey(NamedTuple):
    """The key of a call in its state, and the scope that the key belongs to."""

    scope: Scope
    key: bytes


def state_key(
    scope: Scope,
    dependencies: Dependencies,
    call: Call,
    shown: str,
    history: Sequence[Call],
    task: str | None,
) -> StateKey:
    """The key of a call which is known to show `shown`, and is made after this history."""
    if scope == Scope.TOUCHING_WRITES:
        writes = [history[place] for place in dependencies.touching(call, shown, history)]
        if not writes:
            scope = Scope.UNTOUCHED
    else:
        writes = [write for write in history if dependencies.writes(write)]
    label = f"{scope:d}"
    if scope == Scope.ALL_WRITES_AND_TASK:
        label += str(task)
    return StateKey(scope, digest(label, call.key, *(write.outcome for write in writes)))
