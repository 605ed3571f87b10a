"""Where a rule holds: among inputs like those that it was verified on, and nowhere else.

A guard lists the values that each of some facts has had. Those facts are restricted, and the
others are free.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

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

# Evidence counts if chance alone would give it at most this often.
MAX_CHANCE = 0.1
# A fact is not restricted to shut out bad cases if that would also shut out more than this share of
# good ones. Such a fact, like an id, is new so often that it explains nothing.
_MOST_MISSED = 1 / 4
_FEW_VALUES = 5
_FEW_SHAPES = 10


class Guard(BaseModel):
    """A condition on facts. A fact that it has never seen shuts a call out."""

    allowed: dict[str, set[str]] = {}
    # The facts that may have any value, unless they have a range too.
    ranges: dict[str, tuple[float, float]] = {}
    free: set[str] = set()

    def admits(self, facts: Facts) -> bool:
        for name, values in self.allowed.items():
            if str(facts.get(name, ABSENT)) not in values:
                return False
        for name, (low, high) in self.ranges.items():
            if name in facts and not low <= facts[name] <= high:
                return False
        # Only an earlier write, to some other record, may be new.
        new = facts.keys() - self.allowed.keys() - self.free
        return all(name.startswith(AFTER) for name in new)


class _Restriction(NamedTuple):
    """A guard with one more fact restricted, and how many good cases that is likely to shut out.

    `expected_misses` is out of as many new cases as the guard was made from. For a range it is two,
    one beyond each end. For a list of values it is one more than were seen only once, as in the
    Good-Turing estimate.
    """

    guard: Guard
    expected_misses: int


def guard_for(cases: Sequence[Facts], strict: Sequence[str] = ()) -> Guard:
    """Restrict each fact that the cases show to have few values, and each `strict` one."""
    guard = Guard()
    for name, seen in _value_counts(cases).items():
        if name in strict and name.startswith(SIZE):
            guard.free.add(name)
            guard.ranges[name] = 0, max(_present(seen))
        elif name in strict or _should_restrict(name, seen):
            guard.allowed[name] = set(map(str, seen))
            if "+" in seen and "-" in seen:  # a sign that does not matter
                guard.allowed[name].add("0")
        else:
            guard.free.add(name)
    return guard


def tightened(guard: Guard, cases: Sequence[Facts], against: Sequence[Facts]) -> Guard | None:
    """The guard with one more fact restricted, if that shuts out all the cases `against` it.

    If amounts of 10 to 21 were paid and three of 900 refused, the amount gets the range 10 to 21.
    Among many facts one will do so by chance, so the fact that is least likely to is chosen.
    """
    counts = _value_counts(cases)
    names = set(guard.free)
    for facts in against:
        names.update(name for name in facts if name.startswith(AFTER))

    def chance_of(restriction: _Restriction) -> float:
        """The chance that some fact would shut out all those cases by luck.

        A range made from 19 cases misses a new one 2 times in 20, and so three in a row once in a
        thousand. With ten facts to choose from, the chance is 0.01.
        """
        chance_of_one_miss = restriction.expected_misses / (len(cases) + 1)
        return len(names) * chance_of_one_miss ** len(against)

    believable = []
    for name in sorted(names):
        seen = counts.get(name) or Counter({ABSENT: len(cases)})
        restriction = _restriction(guard, name, seen, against)
        if restriction is None or restriction.expected_misses > _MOST_MISSED * len(cases):
            continue
        if chance_of(restriction) <= MAX_CHANCE:
            believable.append(restriction)
    return min(believable, key=chance_of).guard if believable else None


def predicted_cases(guard: Guard, cases: Sequence[Facts]) -> int:
    """How many of the cases a guard made from the others alone would have let through."""
    counts = _value_counts(cases)
    restricted = [name for name in guard.allowed if name in counts]
    predicted = 0
    for facts in cases:
        if all(counts[name][facts.get(name, ABSENT)] > 1 for name in restricted):
            predicted += 1
    return predicted


def _restriction(
    guard: Guard, name: str, seen: Counter[Any], against: Sequence[Facts]
) -> _Restriction | None:
    """The guard with this fact kept to what was seen, if that shuts out all the cases `against`."""
    if name.startswith(WHOLE):
        return None
    if name.startswith((NUMBER, SIZE)):
        low, high = min(_present(seen)), max(_present(seen))
        if any(name not in facts or low <= facts[name] <= high for facts in against):
            return None
        ranges = guard.ranges | {name: (low, high)}
        return _Restriction(guard.model_copy(update={"ranges": ranges}), expected_misses=2)
    if any(facts.get(name, ABSENT) in seen for facts in against):
        return None
    allowed = guard.allowed | {name: set(seen)}
    seen_once = [value for value in seen if seen[value] == 1]
    restricted = guard.model_copy(update={"allowed": allowed})
    return _Restriction(restricted, expected_misses=1 + len(seen_once))


def _value_counts(cases: Sequence[Facts]) -> dict[str, Counter[Any]]:
    """For each fact, how many cases had each value, or had it `ABSENT`."""
    counts: dict[str, Counter[Any]] = defaultdict(Counter)
    for facts in cases:
        for name, value in facts.items():
            counts[name][value] += 1
    for seen in counts.values():
        if missing := len(cases) - seen.total():
            seen[ABSENT] = missing
    return dict(counts)


def _present(seen: Counter[Any]) -> list[Any]:
    return [value for value in seen if value != ABSENT]


def _should_restrict(name: str, seen: Counter[Any]) -> bool:
    """Whether the values that were seen are likely all that the rule is known to hold for."""
    if name.startswith((SIGN, RELATION)):
        return True
    values = _present(seen)
    if name.startswith(SHAPE):
        return len(values) <= _FEW_SHAPES
    times_present = seen.total() - seen[ABSENT]
    are_few_and_recur = len(values) <= _FEW_VALUES and len(values) < 0.75 * times_present
    if not are_few_and_recur:
        return False
    if name.startswith(NUMBER):  # a field that always held one number
        return len(seen) == 1 and "." in name
    if name.startswith(VALUE):
        return _are_a_short_list(name.removeprefix(VALUE), values)
    return name.startswith(STEM)


def _are_a_short_list(path: str, values: Sequence[str]) -> bool:
    """Whether these few values are choices. Names and free text are not, however few were seen."""
    are_names = any(is_name(path, value) for value in values)
    if not path.startswith(ASKED):
        return not are_names
    are_free_text = any(" " in value for value in values)
    return len(values) == 1 or not (are_names or are_free_text)
