"""Learn which list arguments a tool takes in any order."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_world.calls import Call
from wmo_world.records import unwrapped
from wmo_world.sampling import TraceCalls


def learn_unordered(episodes: Sequence[TraceCalls]) -> list[str]:
    """The arguments, as `TOOL.ARGUMENT`, whose order the results show not to count.

    A result that gives the list back in another order shows it, and so do two calls that differ
    only in order and get the same result. Two such calls with different results refute it, and so
    does a result that singles out the item that was given first.
    """
    shown, refuted = set(), set()
    twins: dict[tuple[str, str], list[Call]] = defaultdict(list)
    for call in (
        call for _, calls in episodes for call in calls if call.is_reliable and not call.failed
    ):
        for name, items in call.action.arguments.items():
            if not isinstance(items, list) or len(items) < 2:
                continue
            argument = f"{call.tool}.{name}"
            if _comes_back_reordered(items, call.value):
                shown.add(argument)
            if _singles_out_the_first(items, call):
                refuted.add(argument)
            twins[argument, call.action.in_order([argument]).key()].append(call)
    for (argument, _), (first, *others) in twins.items():
        for other in (other for other in others if other.key != first.key):
            if not first.observation.matches(other.observation):
                if _keeps_order(first, argument) and _keeps_order(other, argument):
                    refuted.add(argument)
            elif any(value in first.result for value in first.values):  # "ok" shows nothing
                shown.add(argument)
    return sorted(shown - refuted)


def _comes_back_reordered(items: list[Any], result: Any) -> bool:
    same_items = [found for found in _lists_in(result) if _sorted(found) == _sorted(items)]
    return bool(same_items) and items not in same_items


def _singles_out_the_first(items: list[Any], call: Call) -> bool:
    reply = unwrapped(call.value)
    others = call.action.arguments.values()
    fields = reply.values() if isinstance(reply, dict) else ()
    is_not_least = _sorted(items[:1]) != _sorted(items)[:1]
    return (
        is_not_least and items[0] in fields and items[0] not in others and isinstance(items[0], str)
    )


def _keeps_order(call: Call, argument: str) -> bool:
    items = call.action.arguments[argument.removeprefix(f"{call.tool}.")]
    return items in list(_lists_in(call.value))


def _lists_in(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _lists_in(inner)


def _sorted(items: list[Any]) -> list[str]:
    return sorted(json.dumps(item, sort_keys=True) for item in items)
