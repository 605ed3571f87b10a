"""The episodes that learning looks at. Their size is bounded, however many traces there are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from wmo_core import Trace, World
from wmo_world.calls import Call, calls_of, digest

# Learning looks at this many steps, and beyond them only at traces with a rare kind of step.
_STEPS = 4000
_RARE = 100


class TraceCalls(NamedTuple):
    """Trials of one task share a `group`, since each gives the others' answers away."""

    group: str
    calls: Sequence[Call]

    @classmethod
    def of(cls, trace: Trace) -> "TraceCalls":
        return cls(group_of(trace), calls_of(trace.steps))


class Outline(NamedTuple):
    """As much of a trace as choosing needs. Sorting outlines shuffles their groups."""

    rank: bytes
    number: int
    kinds: Sequence[int]

    @classmethod
    def of(cls, number: int, trace: Trace) -> "Outline":
        kinds = [hash((step.action.name, step.observation.is_error)) for step in trace.steps]
        return cls(digest(group_of(trace)), number, kinds)


def group_of(trace: Trace) -> str:
    return trace.group or trace.trace_id


def choose(outlines: Sequence[Outline]) -> Iterator[int]:
    """The numbers of the traces to learn from."""
    seen: Counter[int] = Counter()
    steps = 0
    for _, number, kinds in sorted(outlines):
        rare = steps < 2 * _STEPS and any(seen[kind] < _RARE for kind in kinds)
        if kinds and (steps < _STEPS or rare):
            steps += len(kinds)
            seen.update(kinds)
            yield number


def sampled_traces(world: World) -> Sequence[Trace]:
    """The same as `sample`, as whole traces."""
    chosen = getattr(world, "sampled_traces", None)
    return chosen or list(islice(world.traces(), 500))


def sample(world: World) -> Sequence[TraceCalls]:
    """The sample that the world chose as it was built, or else its first traces."""
    chosen = getattr(world, "sample", None)
    return chosen or [TraceCalls.of(trace) for trace in islice(world.traces(messages=False), 500)]
