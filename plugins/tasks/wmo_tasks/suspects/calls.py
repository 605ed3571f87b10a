"""A conversation's calls, each with its place and its result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wmo_core import Action, Json, Message, Observation, ToolCall, calls_in


@dataclass(frozen=True)
class PlacedCall:
    """A call in the message at `place`. Its result, if it has one, is at `result_place`.

    An `inner` call is a sub-agent's, and both its places are that of the result that holds it.
    `key` is equal for equal calls, `turn` counts the user's messages before the call, and calls
    that were sent together share a `batch`.
    """

    name: str
    arguments: Json
    key: str
    result: str | None
    failed: bool
    writes: bool
    inner: bool
    place: int
    result_place: int
    turn: int
    batch: tuple[int, int]

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not self.failed

    @property
    def wrote(self) -> bool:
        return self.writes and self.succeeded


def placed_calls(messages: Sequence[Message], harmless: Collection[str]) -> list[PlacedCall]:
    """Every call in order. A sub-agent's calls come before the call that ran it."""
    results = (result for _, result in calls_in(messages))
    places = {id(message): place for place, message in enumerate(messages)}
    calls: list[PlacedCall] = []
    turn = 0
    for place, message in enumerate(messages):
        if message.role == "user":
            turn += 1
        for call in message.tool_calls:
            result = next(results)
            result_place = place if result is None else places[id(result)]
            if result is not None:
                calls += _inner_calls(result, result_place, turn, harmless)
            placed = PlacedCall(
                name=call.name,
                arguments=call.arguments,
                key=_key(call),
                result=None if result is None else result.content,
                failed=result is not None and result.is_error,
                writes=call.name not in harmless and not _delegated(result),
                inner=False,
                place=place,
                result_place=result_place,
                turn=turn,
                batch=(place, 0),
            )
            calls.append(placed)
    return calls


def _inner_calls(
    result: Message, place: int, turn: int, harmless: Collection[str]
) -> list[PlacedCall]:
    return [
        PlacedCall(
            name=inner.call.name,
            arguments=inner.call.arguments,
            key=_key(inner.call),
            result=inner.result,
            failed=Observation(content=inner.result, is_error=inner.is_error).failed,
            writes=inner.call.name not in harmless,
            inner=True,
            place=place,
            result_place=place,
            turn=turn,
            batch=(place, number),
        )
        for number, inner in enumerate(result.inner_calls or ())
    ]


def _delegated(result: Message | None) -> bool:
    """A call that runs a sub-agent writes nothing itself: the sub-agent's calls do."""
    return result is not None and bool(result.inner_calls)


def _key(call: ToolCall) -> str:
    return Action.of(call).key()
