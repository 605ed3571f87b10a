"""Find, in one recorded trace, the step that answers a call in the state that an episode is in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from wmo_core import Trace, steps_in
from wmo_world.calls import Call, calls_of

# The indexes of the writes in a history that could matter to a call, given its known results.
Touching = Callable[[Call, str, Sequence[Call]], list[int]]


@dataclass(frozen=True)
class Equivalence:
    """A way to compare calls. Two calls, or two earlier writes, are the same if their keys are."""

    call_key: Callable[[Call], object]
    write_key: Callable[[Call], object]
    touching: Touching

    def indexes_of(self, call: Call, calls: Sequence[Call]) -> list[int]:
        """Where among these calls the same one is made."""
        wanted = self.call_key(call)
        return [
            index
            for index, other in enumerate(calls)
            if other.tool == call.tool and self.call_key(other) == wanted
        ]

    def are_equal_writes(self, ours: Sequence[Call], theirs: Sequence[Call]) -> bool:
        return list(map(self.write_key, ours)) == list(map(self.write_key, theirs))


@dataclass(frozen=True)
class Match:
    """A recorded step, with each write that led to it beside the live episode's."""

    step: Call
    writes: list[tuple[Call, Call]]


class Replay:
    """A recorded trace, in which steps can be looked up."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @cached_property
    def calls(self) -> list[Call]:
        """A sub-agent's steps are kept by its caller's trace, so its messages stand in."""
        trace = self.trace
        return calls_of(steps_in(trace.messages) if trace.called_by else trace.steps)

    def match(self, call: Call, history: Sequence[Call], same: Equivalence) -> Match | None:
        """The step that made this call after the same writes.

        A call that was repeated gets its recorded results in turn, and then the last again.
        """
        matches = []
        since_last_write = history
        for step_index in same.indexes_of(call, self.calls):
            step, before = self.calls[step_index], self.calls[:step_index]
            if step.is_cut:
                continue
            recorded_writes = [before[index] for index in same.touching(step, step.result, before)]
            live_indexes = same.touching(call, step.result, history)
            live_writes = [history[index] for index in live_indexes]
            if same.are_equal_writes(recorded_writes, live_writes):
                matches.append(Match(step, list(zip(recorded_writes, live_writes, strict=True))))
                since_last_write = history[max(live_indexes, default=-1) + 1 :]
        if not matches:
            return None
        times_asked = len(same.indexes_of(call, since_last_write))
        if times_asked < len(matches):
            return matches[times_asked]
        # A timeout happened once, and says nothing of the next try.
        return next((match for match in reversed(matches) if match.step.is_reliable), None)
