"""Ids and amounts in a write that nothing earlier in the conversation gave."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from wmo_core import Message
from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import UNSOURCED_VALUE, Signal
from wmo_tasks.suspects.values import is_id, leaves

# A smaller number is as a rule a count, which people write in words.
SMALLEST_AMOUNT = 20
# A larger one is as a rule a time in seconds.
LARGEST_AMOUNT = 10**9

_WORD = re.compile(r"[a-z0-9]+")
_DIGITS = re.compile(r"[0-9]+")
_THOUSANDS_MARK = re.compile(r"[,. ](?<=[0-9].)(?=[0-9]{3}(?![0-9]))")


class _Given:
    """The words and numbers seen so far. A text is read only once a value must be looked up."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._words: set[str] = set()

    def add(self, text: str) -> None:
        self._unread.append(text)

    def has(self, value: str) -> bool:
        parts = {word for word in _WORD.findall(value.lower()) if not word.isalpha()}
        while self._unread and not parts <= self._words:
            text = self._unread.pop().lower().replace("\\n", " ").replace("\\t", " ")
            self._words.update(_WORD.findall(text))
            self._words.update(_DIGITS.findall(f"{text} {_THOUSANDS_MARK.sub('', text)}"))
        return parts <= self._words


def unsourced_values(
    messages: Sequence[Message], calls: Sequence[PlacedCall], prompt: str
) -> Iterator[Signal]:
    """A value that the agent told the user first has a source, since the user could object."""
    calls_at: dict[int, list[PlacedCall]] = defaultdict(list)
    for call in calls:
        calls_at[call.place].append(call)
    given = _Given()
    given.add(prompt)
    for place, message in enumerate(messages):
        for call in calls_at.get(place, ()):
            values = _ids_and_amounts(call)
            missing = [value for value in values if call.writes and not given.has(value)]
            if missing:
                reason = f"{call.name} was given {missing[0]}, which nothing before it mentions."
                yield UNSOURCED_VALUE.at(place, reason)
            # An id that a tool accepted is real, wherever it came from.
            if call.succeeded:
                given.add(" ".join(values))
            if call.inner:
                given.add(call.result or "")
        given.add(message.content)


def _ids_and_amounts(call: PlacedCall) -> list[str]:
    """An amount goes with a record. With no id beside it, a number is a setting or a limit."""
    values = list(leaves(call.arguments))
    ids = [value for value in values if is_id(value)]
    if not ids:
        return []
    numbers = [value for value in values if isinstance(value, int | float)]
    amounts = [number for number in numbers if SMALLEST_AMOUNT <= abs(number) < LARGEST_AMOUNT]
    return [*ids, *(str(int(amount)) for amount in amounts)]
