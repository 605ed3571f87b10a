"""Find, in one recorded trace, the step that answers a call in the state that an episode is in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from wmo_core import Trace
from wmo_world.calls import Call, calls_of

# The places of the writes in a history that could matter to a call which shows some text.
Touching = Callable[[Call, str, Sequence[Call]], list[int]]


@dataclass(frozen=True)
class Equivalence:
    """When two calls are the same, and when two earlier writes had the same effect."""

    of_call: Callable[[Call], object]
    of_write: Callable[[Call], object]
    touching: Touching


@dataclass(frozen=True)
class Match:
    """A recorded step, with each write that led to it beside the episode's own."""

    step: Call
    writes: list[tuple[Call, Call]]


class Replay:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @cached_property
    def calls(self) -> list[Call]:
        return calls_of(self.trace.steps)

    def match(self, call: Call, history: Sequence[Call], same: Equivalence) -> Match | None:
        """A call that was repeated gets its recorded results in turn, and then the last again."""
        wanted, matches, since = same.of_call(call), [], 0
        for place, step in enumerate(self.calls):
            if step.tool != call.tool or same.of_call(step) != wanted or step.is_cut:
                continue
            before = self.calls[:place]
            theirs = [before[n] for n in same.touching(step, step.result, before)]
            places = same.touching(call, step.result, history)
            ours = [history[n] for n in places]
            if list(map(same.of_write, theirs)) == list(map(same.of_write, ours)):
                matches.append(Match(step, list(zip(theirs, ours, strict=True))))
                since = max(places, default=-1) + 1
        if not matches:
            return None
        repeats = sum(
            old.tool == call.tool and same.of_call(old) == wanted for old in history[since:]
        )
        if repeats < len(matches):
            return matches[repeats]
        # A timeout happened once, and says nothing of the next try.
        return next((match for match in reversed(matches) if match.step.is_reliable), None)
