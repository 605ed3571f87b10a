"""A trace's conversation, with what was said of each step beside it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import Message, Remark, TraceReview, calls_in


@dataclass(frozen=True)
class ShownStep:
    """A message at its `place`. If it is a result, `tool` names the tool that gave it."""

    place: int
    message: Message
    tool: str
    faults: list[Remark]
    signals: list[Remark]


def steps_of(review: TraceReview) -> list[ShownStep]:
    tools = {id(result): call.name for call, result in calls_in(review.messages)}
    faults, signals = _by_place(review.row.faults), _by_place(review.row.signals)
    return [
        ShownStep(place, message, tools.get(id(message), ""), faults[place], signals[place])
        for place, message in enumerate(review.messages)
    ]


def _by_place(remarks: Sequence[Remark]) -> defaultdict[int | None, list[Remark]]:
    by_place = defaultdict(list)
    for remark in remarks:
        by_place[remark.message].append(remark)
    return by_place
