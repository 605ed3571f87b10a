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


# The scopes that are tried where the touching writes do not settle a result.
STRICTER_SCOPES = (Scope.ALL_WRITES, Scope.ALL_WRITES_AND_TASK)


class StateKey(NamedTuple):
    """The key of a call in its state, and the scope that the key belongs to."""

    scope: Scope
    key: bytes


def key_by_touching_writes(
    dependencies: Dependencies, call: Call, known_results: str, history: Sequence[Call]
) -> StateKey:
    """The key of a call after the writes in this history that could touch it."""
    writes = [history[index] for index in dependencies.touching(call, known_results, history)]
    scope = Scope.TOUCHING_WRITES if writes else Scope.UNTOUCHED
    return _key(scope, call, writes)


def key_by_all_writes(
    scope: Scope, dependencies: Dependencies, call: Call, history: Sequence[Call], task: str | None
) -> StateKey:
    """The key of a call after all the writes in this history, in one of the `STRICTER_SCOPES`."""
    writes = [write for write in history if dependencies.writes(write)]
    if scope == Scope.ALL_WRITES_AND_TASK:
        return _key(scope, call, writes, str(task))
    return _key(scope, call, writes)


def _key(scope: Scope, call: Call, writes: Sequence[Call], task: str = "") -> StateKey:
    write_keys = (write.key_with_result for write in writes)
    return StateKey(scope, digest(f"{scope:d}{task}", call.key, *write_keys))
