"""Calls that failed, and what the agent then told the user."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wmo_core import Message
from wmo_tasks.suspects import english
from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import (
    FALSE_SUCCESS,
    RECOVERED_ERROR,
    UNRECOVERED_ERROR,
    Signal,
    quoted,
)


def errors(calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    """An error is recovered from if the same tool works when it is called later."""
    last_success = {call.name: call.batch for call in calls if call.succeeded}
    for call in calls:
        if not call.failed:
            continue
        error = quoted(call.result or "")
        if last_success.get(call.name, call.batch) > call.batch:
            reason = f"{call.name} failed with {error}, and worked later."
            yield RECOVERED_ERROR.at(call.result_place, reason)
        else:
            reason = f"{call.name} failed with {error}, and never worked after that."
            yield UNRECOVERED_ERROR.at(call.result_place, reason)


def false_successes(messages: Sequence[Message], calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    """A turn's last write failed, and the agent says that it is done, with no word of failure."""
    turns: dict[int, list[PlacedCall]] = defaultdict(list)
    for call in calls:
        turns[call.turn].append(call)
    for turn in turns.values():
        refused = _refused_write(turn)
        if refused is None:
            continue
        replies = _replies_after(messages, refused.result_place)
        if not replies or any(english.words_from(english.FAILURE, text) for _, text in replies):
            continue
        place, text = replies[-1]
        if claim := english.claim_of_success(text):
            yield FALSE_SUCCESS.at(
                place, f"{refused.name} failed, yet the agent said {quoted(claim)}"
            )


def _refused_write(turn: Sequence[PlacedCall]) -> PlacedCall | None:
    """The failed write that no later one made up for. One sent along with it does not."""
    writes = [call for call in turn if call.writes]
    for call in writes:
        if call.failed and call.batch == writes[-1].batch:
            return call
    return None


def _replies_after(messages: Sequence[Message], start: int) -> list[tuple[int, str]]:
    """What the agent said from there to the end of the turn, with the places."""
    replies = []
    for place in range(start + 1, len(messages)):
        message = messages[place]
        if message.role == "user":
            break
        if message.role == "assistant" and message.content.strip():
            replies.append((place, message.content))
    return replies
