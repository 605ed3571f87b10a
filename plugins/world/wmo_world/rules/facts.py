"""Reduce the inputs of a rule to facts."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from wmo_world.calls import digest, equal, is_name
from wmo_world.rules.formulas import ASKED, Inputs, is_named, is_number

Facts = Mapping[str, Any]
ABSENT = "(absent)"
# A fact's name begins with its kind.
VALUE, NUMBER, SHAPE, SIGN, RELATION, AFTER = (
    "value ",
    "number ",
    "shape ",
    "sign ",
    "tie ",
    "after ",
)
WHOLE, SIZE, STEM = "whole ", "size ", "stem "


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
            yield f"{RELATION}{path} in {other}", "yes" if all(found) else "partly"
    elif is_number(value) and is_number(held):
        names = is_name(path, value) + is_name(other, held)
        if names == 0:
            yield f"{SIGN}{other} - {path}", _sign(held - value)
            yield f"{SIGN}{other} + {path}", _sign(held + value)
        elif names == 2 and value == held:
            yield f"{RELATION}{path} is {other}", "yes"
    elif equal(value, held) and value is not None:
        yield f"{RELATION}{path} is {other}", "yes"


def _sign(number: float) -> str:
    return "+" if number > 0 else "-" if number < 0 else "0"


def _kind_of(value: Any) -> str:
    if not isinstance(value, str):
        return type(value).__name__
    return "date" if re.match(r"\d{4}-\d\d-\d\d", value) else "text" if value.strip() else "blank"
