"""A trace's conversation, with what was said of each step beside it."""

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
    steps = []
    for place, message in enumerate(review.messages):
        faults = [fault for fault in review.row.faults if fault.message == place]
        signals = [signal for signal in review.row.signals if signal.message == place]
        steps.append(ShownStep(place, message, tools.get(id(message), ""), faults, signals))
    return steps
