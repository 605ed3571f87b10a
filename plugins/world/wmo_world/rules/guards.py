"""Where a rule holds: among inputs like those that it was verified on, and nowhere else.

Inputs are reduced to facts, such as the value of a status, the sign of a balance less an amount,
or that an argument is among a record's tags. A guard lists the values that each fact has had.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic import BaseModel

from wmo_world.calls import digest, is_name
from wmo_world.rules.formulas import Inputs, is_named, is_number

Facts = Mapping[str, Any]

ABSENT = "(absent)"
# A fact's name begins with its kind.
VALUE, NUMBER, SHAPE, SIGN, TIE, AFTER = "value ", "number ", "shape ", "sign ", "tie ", "after "
WHOLE = "whole "
_ASKED = ("arguments", "write")
_FEW = 5


class Guard(BaseModel):
    """A fact that is not listed in `free` must have an allowed value, or lie in its range."""

    allowed: dict[str, set[str]] = {}
    ranges: dict[str, tuple[float, float]] = {}
    free: set[str] = set()

    def admits(self, facts: Facts) -> bool:
        return (
            all(facts.get(name, ABSENT) in values for name, values in self.allowed.items())
            and all(
                low <= facts.get(name, low) <= high for name, (low, high) in self.ranges.items()
            )
            and all(n in self.allowed or n in self.free or n.startswith(AFTER) for n in facts)
        )


def facts_of(inputs: Inputs) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    fields = [pair for root, value in inputs.items() for pair in _fields(root, value, 3)]
    for root in inputs.keys() - {*_ASKED, "result"}:
        facts[WHOLE + root] = digest(repr(inputs[root])).hex()
    for path, value in fields:
        if is_number(value) and not is_name(path, value):
            facts[NUMBER + path], facts[SIGN + path] = value, _sign(value)
        elif isinstance(value, list | dict):
            facts[NUMBER + path] = len(value)
            facts[SHAPE + path] = type(value).__name__ + (
                "" if value or "." not in path else " (empty)"
            )
        else:
            facts[VALUE + path] = str(value)[:80]
            facts[SHAPE + path] = shape_of(value) if is_name(path, value) else _kind_of(value)
    for path, value in fields:
        if path.startswith(_ASKED) and isinstance(value, str | int | float):
            for other, held in fields:
                if other != path:
                    facts.update(_ties(path, value, other, held))
    return facts


def guard_for(cases: Sequence[Facts], strict: Sequence[str] = ()) -> Guard:
    """Close each fact that the cases show to have few values. `strict` ones always close."""
    guard = Guard()
    for name, seen in _tally(cases).items():
        if name.startswith(NUMBER):
            guard.free.add(name)
            if (
                len(seen) == 1
                and name.count(".")
                and ABSENT not in seen
                and SHAPE + name[len(NUMBER) :] not in cases[0]
            ):
                guard.ranges[name] = min(seen), max(seen)
        elif name in strict or _is_closed(name, seen):
            guard.allowed[name] = set(seen) | ({"0"} if {"+", "-"} <= seen.keys() else set())
        else:
            guard.free.add(name)
    return guard


def tightened(guard: Guard, cases: Sequence[Facts], against: Sequence[Facts]) -> Guard | None:
    """The guard with one more fact closed, if that alone shuts out all the cases `against` it."""
    options = []
    tally = _tally([*cases])
    for name in sorted(guard.free | {n for facts in against for n in facts if n.startswith(AFTER)}):
        seen = tally.get(name) or Counter({ABSENT: len(cases)})
        if name.startswith(NUMBER):
            low, high = (pick(value for value in seen if value != ABSENT) for pick in (min, max))
            if len(cases) >= 10 and not any(low <= f.get(name, low) <= high for f in against):
                options.append(
                    (2, guard.model_copy(update={"ranges": guard.ranges | {name: (low, high)}}))
                )
        elif (
            not name.startswith(WHOLE)
            and 4 * len(seen) <= len(cases)
            and not any(f.get(name, ABSENT) in seen for f in against)
        ):
            options.append(
                (len(seen), guard.model_copy(update={"allowed": guard.allowed | {name: set(seen)}}))
            )
    return min(options, key=lambda option: option[0])[1] if options else None


def foreseen(guard: Guard, cases: Sequence[Facts]) -> int:
    """How many of the cases a guard made from the others alone would have let through."""
    tally = _tally(cases)
    names = [name for name in guard.allowed if name in tally]
    return sum(all(tally[n][facts.get(n, ABSENT)] > 1 for n in names) for facts in cases)


@lru_cache(4096, typed=True)
def shape_of(name: Any) -> str:
    """`#W123` and `#W4567` have one shape, and `W123` another."""
    if not isinstance(name, str):
        return type(name).__name__
    return re.sub(
        r"[^\W_]+",
        lambda run: "9" if run[0].isdigit() else "a" if run[0].islower() else "A",
        name[:80],
    )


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
    if name.startswith((AFTER, WHOLE)):
        return False
    values = [value for value in seen if value != ABSENT]
    if name.startswith(SHAPE):
        return len(values) <= 2 * _FEW
    if not name.startswith(VALUE):
        return True
    path = name.removeprefix(VALUE)
    if any(is_name(path, value) for value in values) or (
        path.startswith(_ASKED) and any(" " in v for v in values)
    ):
        return len(values) == 1 and seen[values[0]] > 1 and path.startswith(_ASKED)
    return len(values) <= _FEW and len(values) < 0.75 * (seen.total() - seen[ABSENT])


def _fields(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """A value and its fields. The keys of a map are data, and no fields."""
    yield path, value
    if isinstance(value, dict) and depth > 1 and (path in _ASKED or not _is_map(value, depth)):
        for key, item in islice(value.items(), 60):
            yield from _fields(f"{path}.{key}", item, depth - 1)


def _is_map(value: dict[str, Any], depth: int) -> bool:
    if depth < 3 and all(map(is_number, value.values())):
        return True
    return not all(re.fullmatch(r"[A-Za-z_ -]+\d?", key) for key in value)


def _ties(path: str, value: Any, other: str, held: Any) -> Iterator[tuple[str, str]]:
    if isinstance(held, dict):
        if isinstance(value, str) and value in held:
            yield f"{TIE}{path} in {other}", "yes"
    elif isinstance(held, list):
        if any(is_named(item, value) for item in held[:500]):
            yield f"{TIE}{path} in {other}", "yes"
    elif (
        is_number(value) and is_number(held) and not (is_name(path, value) or is_name(other, held))
    ):
        yield f"{SIGN}{other} - {path}", _sign(held - value)
        yield f"{SIGN}{other} + {path}", _sign(held + value)
    elif (
        value == held
        and type(value) is type(held)
        and is_name(path, value) >= is_number(value) <= is_name(other, held)
    ):
        yield f"{TIE}{path} is {other}", "yes"


def _sign(number: float) -> str:
    return "+" if number > 0 else "-" if number < 0 else "0"


def _kind_of(value: Any) -> str:
    if not isinstance(value, str):
        return type(value).__name__
    return "date" if re.match(r"\d{4}-\d\d-\d\d", value) else "text" if value.strip() else "blank"
