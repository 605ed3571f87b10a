"""Where a rule holds: among inputs like those that it was verified on, and nowhere else.

Inputs are reduced to facts, such as the value of a status, the sign of a balance less an amount,
or that an argument is among a record's tags. A guard lists the values that each fact has had.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from wmo_world.calls import is_name
from wmo_world.rules.facts import (
    ABSENT,
    AFTER,
    NUMBER,
    RELATION,
    SHAPE,
    SIGN,
    SIZE,
    STEM,
    VALUE,
    WHOLE,
    Facts,
)
from wmo_world.rules.formulas import ASKED

LUCK = 0.1
_FEW = 5


class Guard(BaseModel):
    """A fact that is not listed in `free` must have an allowed value, or lie in its range."""

    allowed: dict[str, set[str]] = {}
    ranges: dict[str, tuple[float, float]] = {}
    free: set[str] = set()

    def admits(self, facts: Facts) -> bool:
        return (
            all(str(facts.get(name, ABSENT)) in values for name, values in self.allowed.items())
            and all(
                low <= facts.get(name, low) <= high for name, (low, high) in self.ranges.items()
            )
            and all(n in self.allowed or n in self.free or n.startswith(AFTER) for n in facts)
        )


def guard_for(cases: Sequence[Facts], strict: Sequence[str] = ()) -> Guard:
    """Close each fact that the cases show to have few values. `strict` ones always close."""
    guard = Guard()
    for name, seen in _tally(cases).items():
        if name in strict and name.startswith(SIZE):
            guard.free.add(name)
            guard.ranges[name] = 0, max(size for size in seen if size != ABSENT)
        elif name in strict or _is_closed(name, seen):
            guard.allowed[name] = {*map(str, seen), *(["0"] if {"+", "-"} <= seen.keys() else [])}
        else:
            guard.free.add(name)
    return guard


def tightened(guard: Guard, cases: Sequence[Facts], against: Sequence[Facts]) -> Guard | None:
    """The guard with one more fact closed, if that shuts out all the cases `against` it.

    Among many facts one will do so by luck, so it must do so beyond what luck would explain.
    """
    tally, options = _tally(cases), []
    names = guard.free | {name for facts in against for name in facts if name.startswith(AFTER)}
    for name in sorted(name for name in names if not name.startswith(WHOLE)):
        seen = tally.get(name) or Counter({ABSENT: len(cases)})
        if name.startswith((NUMBER, SIZE)):
            low, high = (pick(value for value in seen if value != ABSENT) for pick in (min, max))
            shut_out = not any(low <= facts.get(name, low) <= high for facts in against)
            rare, change = 2, {"ranges": guard.ranges | {name: (low, high)}}
        else:
            shut_out = not any(facts.get(name, ABSENT) in seen for facts in against)
            rare = 1 + sum(count == 1 for count in seen.values())
            change = {"allowed": guard.allowed | {name: set(seen)}}  # type: ignore[dict-item]
        luck = len(names) * (rare / (len(cases) + 1)) ** len(against)
        if shut_out and luck <= LUCK and 4 * rare <= len(cases):
            options.append((luck, guard.model_copy(update=change)))
    return min(options, key=lambda option: option[0])[1] if options else None


def foreseen(guard: Guard, cases: Sequence[Facts]) -> int:
    """How many of the cases a guard made from the others alone would have let through."""
    tally = _tally(cases)
    names = [name for name in guard.allowed if name in tally]
    return sum(all(tally[n][facts.get(n, ABSENT)] > 1 for n in names) for facts in cases)


def _tally(cases: Sequence[Facts]) -> dict[str, Counter[Any]]:
    tally: dict[str, Counter[Any]] = defaultdict(Counter)
    for facts in cases:
        for name, value in facts.items():
            tally[name][value] += 1
    for seen in tally.values():
        if missing := len(cases) - seen.total():
            seen[ABSENT] = missing
    return dict(tally)


def _is_closed(name: str, seen: Counter[Any]) -> bool:
    kind, _, path = name.partition(" ")
    values = [value for value in seen if value != ABSENT]
    few = len(values) <= _FEW and len(values) < 0.75 * (seen.total() - seen[ABSENT])
    if name.startswith(VALUE):
        asked = path.startswith(ASKED)
        if any(is_name(path, value) or (asked and " " in value) for value in values):
            return asked and few and len(values) == 1  # names and free text are no short list
    return {
        VALUE: few,
        STEM: few,
        SHAPE: len(values) <= 2 * _FEW,
        NUMBER: few and len(seen) == 1 and "." in path,
        SIGN: True,
        RELATION: True,
    }.get(f"{kind} ", False)
