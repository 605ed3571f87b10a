"""Learn which list arguments a tool takes in any order."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wmo_world.calls import Call
from wmo_world.records import unwrapped
from wmo_world.sampling import TraceCalls, all_calls


@dataclass(frozen=True)
class _GivenList:
    """The items that a successful call gave for an argument, which is written `TOOL.ARGUMENT`."""

    call: Call
    argument: str
    items: list[Any]


def learn_unordered(episodes: Sequence[TraceCalls]) -> list[str]:
    """The arguments, as `TOOL.ARGUMENT`, whose order the results show not to count.

    A result that gives the list back in another order shows it, and so do two calls that differ
    only in order and get the same result. Two such calls with different results refute it, and so
    does a result that singles out the item that was given first.
    """
    lists = list(_given_lists(episodes))
    reordered = {given.argument for given in lists if _comes_back_reordered(given)}
    refuted = {given.argument for given in lists if _singles_out_the_first(given)}
    for one, other in _differing_only_in_order(lists):
        call = one.call
        if call.observation.matches(other.call.observation):
            if any(value in call.result for value in call.values):  # "ok" shows nothing
                reordered.add(one.argument)
        elif _comes_back_in_order(one) and _comes_back_in_order(other):
            refuted.add(one.argument)
    return sorted(reordered - refuted)


def _given_lists(episodes: Sequence[TraceCalls]) -> Iterator[_GivenList]:
    for call in all_calls(episodes):
        if not call.is_reliable or call.failed:
            continue
        for name, items in call.action.arguments.items():
            if isinstance(items, list) and len(items) >= 2:
                yield _GivenList(call, f"{call.tool}.{name}", items)


def _differing_only_in_order(
    lists: Sequence[_GivenList],
) -> Iterator[tuple[_GivenList, _GivenList]]:
    """Each list beside the first that had the same items, in an otherwise equal call."""
    firsts: dict[str, dict[str, _GivenList]] = defaultdict(dict)
    for given in lists:
        sorted_call = given.call.action.in_order([given.argument]).key()
        first = firsts[given.argument].setdefault(sorted_call, given)
        if first.call.key != given.call.key:
            yield first, given


def _comes_back_in_order(given: _GivenList) -> bool:
    return given.items in _lists_in(given.call.value)


def _comes_back_reordered(given: _GivenList) -> bool:
    wanted = _sorted(given.items)
    same_items = [found for found in _lists_in(given.call.value) if _sorted(found) == wanted]
    return bool(same_items) and given.items not in same_items


def _singles_out_the_first(given: _GivenList) -> bool:
    """As `{"primary": "b"}` does for `["b", "a"]`."""
    first = given.items[0]
    reply = unwrapped(given.call.value)
    if not isinstance(first, str) or not isinstance(reply, dict):
        return False
    # It may also be there because it sorts first, or because another argument gave it.
    sorts_first = _sorted([first])[0] == _sorted(given.items)[0]
    is_given_apart = first in given.call.action.arguments.values()
    return first in reply.values() and not sorts_first and not is_given_apart


def _lists_in(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
        for item in value:
            yield from _lists_in(item)
    elif isinstance(value, dict):
        for item in value.values():
            yield from _lists_in(item)


def _sorted(items: list[Any]) -> list[str]:
    return sorted(json.dumps(item, sort_keys=True) for item in items)
