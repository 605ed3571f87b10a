"""How alike two results are."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from wmo_core import Observation


def likeness(one: Observation, other: Observation) -> float:
    """1 if exact, else less: the share of JSON fields, or of words, that the two have in common."""
    if one.matches(other):
        return 1.0
    ours = Counter(_pieces(one.value, ""))
    theirs = Counter(_pieces(other.value, ""))
    shared = (ours & theirs).total()
    return min(0.99, 2 * shared / max(1, ours.total() + theirs.total()))


def _pieces(value: Any, path: str) -> Iterator[tuple[str, object]]:
    """Each field's path and value. A text that is no field gives its words."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pieces(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _pieces(item, path)
    elif isinstance(value, str) and not path:
        for word in value.split():
            yield path, word
    else:
        yield path, value
