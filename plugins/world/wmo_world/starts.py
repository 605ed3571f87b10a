"""Where an episode starts: with the records as its own trace saw them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol, runtime_checkable

from wmo_core import Trace, World
from wmo_world.calls import digest
from wmo_world.replay import Replay

_CACHED_STARTS = 256
# An origin is an id whose prefix says what its traces have in common. Archives store it.
_NAMED_STATE = "state "
_ONE_TASK = "task "
_ONE_TRACE = "trace "


@runtime_checkable
class KeepsStarts(Protocol):
    """A world that can look its traces up. In any other, every episode starts from nothing."""

    def trace_starting(self, start: str) -> Trace | None:
        """The trace of this `Trace.start`."""

    def traces_from(self, origin: str) -> Sequence[Trace]:
        """A few of the traces of this origin."""


@dataclass(frozen=True)
class Start:
    """The trace that an episode's task was cut from, and the `others` that began in that state."""

    own_trace: Replay | None = None
    others: Sequence[Replay] = field(default_factory=tuple)


NOWHERE = Start()


def origin_of(trace: Trace) -> str:
    """Equal for traces that are known to begin in the same state.

    A log may name the state, as `metadata["start"]`. Otherwise, trials of one task share it.
    """
    if named := trace.metadata.get("start"):
        return _NAMED_STATE + digest(str(named)).hex()
    if trace.group in (None, trace.trace_id):
        return _ONE_TRACE + trace.start
    return _ONE_TASK + digest(trace.group or "", trace.task or "").hex()


def is_shared(origin: str) -> bool:
    """Whether several traces can have this origin."""
    return not origin.startswith(_ONE_TRACE)


class Starts:
    """A world's starts, looked up by name and cached."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.named = lru_cache(_CACHED_STARTS)(self._named)

    def _named(self, name: str | None) -> Start:
        """`name` is a trace's start or, for a trace that the world does not hold, its origin."""
        if not name or not isinstance(self._world, KeepsStarts):
            return NOWHERE
        own_trace = self._world.trace_starting(name)
        origin = origin_of(own_trace) if own_trace else name
        alike = self._world.traces_from(origin) if is_shared(origin) else ()
        others = [Replay(trace) for trace in alike if trace.start != name]
        return Start(Replay(own_trace) if own_trace else None, others)
