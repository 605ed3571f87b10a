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

from wmo_world.calls import digest, equal, is_name
from wmo_world.rules.formulas import ASKED, Inputs, is_named, is_number

Facts = Mapping[str, Any]

ABSENT = "(absent)"
# A fact's name begins with its kind.
VALUE, NUMBER, SHAPE, SIGN, TIE, AFTER = "value ", "number ", "shape ", "sign ", "tie ", "after "
WHOLE, SIZE, STEM = "whole ", "size ", "stem "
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


def facts_of(inputs: Inputs) -> dict[str, Any]:
    fields = [pair for root, value in inputs.items() for pair in _fields(root, value, 3)]
    records = inputs.keys() - {*ASKED, "result"}
    facts: dict[str, Any] = {WHOLE + root: digest(repr(inputs[root])).hex() for root in records}
    for path, value in fields:
        facts.update(_facts_about(path, value))
        if path.startswith(ASKED):
            for other, held in fields:
                facts.update(_ties(path, value, other, held) if other != path else ())
    return facts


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
        TIE: True,
    }.get(f"{kind} ", False)


def _facts_about(path: str, value: Any) -> dict[str, Any]:
    if isinstance(value, list | dict):
        shape = type(value).__name__ + (" (empty)" if not value and "." in path else "")
        return {SIZE + path: len(value), SHAPE + path: shape}
    if is_name(path, value):
        stem = re.sub(r"[^\W_]*\d[^\W_]*", "", str(value)[:80])  # a gift_card_7 is no card_7
        asked = {STEM + path: stem} if path.startswith(ASKED) and stem != value else {}
        return {VALUE + path: str(value)[:80], SHAPE + path: shape_of(value), **asked}
    if is_number(value):
        return {NUMBER + path: value, SIGN + path: _sign(value)}
    return {VALUE + path: str(value)[:80], SHAPE + path: _kind_of(value)}


def _fields(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """A value and its fields. The keys of a map are data, and no fields."""
    yield path, value
    if isinstance(value, dict) and depth > 1 and (path in ASKED or not _is_map(value, depth)):
        for key, item in islice(value.items(), 60):
            yield from _fields(f"{path}.{key}", item, depth - 1)


def _is_map(value: dict[str, Any], depth: int) -> bool:
    if depth < 3 and all(map(is_number, value.values())):
        return True
    return not all(re.fullmatch(r"[A-Za-z_ -]+\d?", key) for key in value)


def _ties(path: str, value: Any, other: str, held: Any) -> Iterator[tuple[str, str]]:
    """How an argument stands to another field."""
    if isinstance(held, dict | list):
        wanted = value[:20] if isinstance(value, list) else [value]
        items = [*held][:200]
        found = [
            any(is_named(item, one) for item in items)
            for one in wanted
            if isinstance(one, str | int)
        ]
        if any(found):
            yield f"{TIE}{path} in {other}", "yes" if all(found) else "partly"
    elif is_number(value) and is_number(held):
        names = is_name(path, value) + is_name(other, held)
        if names == 0:
            yield f"{SIGN}{other} - {path}", _sign(held - value)
            yield f"{SIGN}{other} + {path}", _sign(held + value)
        elif names == 2 and value == held:
            yield f"{TIE}{path} is {other}", "yes"
    elif equal(value, held) and value is not None:
        yield f"{TIE}{path} is {other}", "yes"


def _sign(number: float) -> str:
    return "+" if number > 0 else "-" if number < 0 else "0"


def _kind_of(value: Any) -> str:
    if not isinstance(value, str):
        return type(value).__name__
    return "date" if re.match(r"\d{4}-\d\d-\d\d", value) else "text" if value.strip() else "blank"
