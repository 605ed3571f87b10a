"""A call or a user that got no answer."""

from collections.abc import Iterator, Sequence

from wmo_core import Message
from wmo_tasks.suspects import english
from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import UNANSWERED_CALL, UNANSWERED_USER, Signal, quoted

QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")


def unanswered_calls(messages: Sequence[Message], calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    for call in calls:
        if call.result is None:
            yield UNANSWERED_CALL.at(call.place, f"{call.name} was called, and got no result.")


def unanswered_user(messages: Sequence[Message], calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    """The conversation ends while the user waits.

    A farewell needs no answer. A last write that worked may be the answer, as a hand-off is.
    """
    said = [place for place, message in enumerate(messages) if not _is_empty(message)]
    if not said:
        return
    place, last = said[-1], messages[said[-1]]
    if last.role == "user":
        never_answered = all(messages[earlier].role != "assistant" for earlier in said)
        empty_reply = place < len(messages) - 1
        asks = last.content.rstrip().endswith(QUESTION_MARKS) or english.is_request(last.content)
        if never_answered or empty_reply or asks:
            yield UNANSWERED_USER.at(place, f"The agent never answered {quoted(last.content)}")
    elif last.role == "tool" and calls and not calls[-1].wrote:
        reason = f"The agent stopped after {calls[-1].name}, and told the user nothing."
        yield UNANSWERED_USER.at(place, reason)


def _is_empty(message: Message) -> bool:
    return message.role != "tool" and not message.tool_calls and not message.content.strip()
