"""Make up the ids and times that a write's reply would have had."""

import re
import string
from collections.abc import Sequence
from datetime import datetime, timedelta
from os.path import commonprefix
from random import Random

from wmo_world.assumed.cases import Case
from wmo_world.calls import digest, mentions
from wmo_world.volatile import TIME, time_of, written_like

_COUNTER = re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,9})")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_SECONDS_A_CALL = 7
_MANY_IDS = 5


class ValueGenerator:
    """Makes up ids and times for one write. An episode gets the same each time that it is played.

    `own_replies` are those that the episode's own trace got from this tool. `other_traces` is the
    text of other traces, whose ids are taken.
    """

    def __init__(
        self, case: Case, start: str, own_replies: Sequence[str], other_traces: str
    ) -> None:
        self._case = case
        self._own_replies = own_replies
        self._other_traces = other_traces
        earlier_keys = [call.key_with_result for call in case.history]
        self._random = Random(digest(start, *earlier_keys, case.call.key))

    def id_like(self, examples: Sequence[str]) -> str:
        """The next number, where ids are counted, and otherwise random characters in their form."""
        counters = [found for found in map(_COUNTER.fullmatch, examples) if found]
        prefixes = {found["prefix"] for found in counters}
        if len(counters) == len(examples) and len(prefixes) == 1:
            return self._next_number(prefixes.pop(), [found["number"] for found in counters])
        return self._random_id(examples)

    def times_in(self, text: str, exemplar: Case) -> str:
        """The text with each time as far from now as it was from the time of its own trace."""
        return TIME.sub(lambda found: self._moved(found[0], exemplar.now), text)

    def _moved(self, text: str, then: datetime | None) -> str:
        """A time of day on the day of the write becomes now. Any other moves by whole days."""
        time = time_of(text)
        if time is None:
            return text
        now = self._case.now
        has_time_of_day = len(text) > len("2026-01-31")
        if has_time_of_day and (then is None or time.date() == then.date()):
            elapsed = timedelta(seconds=_SECONDS_A_CALL * (1 + len(self._case.history)))
            return written_like((now or time) + elapsed, text)
        if now and then:
            time += now.date() - then.date()
        return written_like(time, text)

    def _next_number(self, prefix: str, numbers: Sequence[str]) -> str:
        """The id that the own trace got, or else the next after all known. Each write adds one."""
        width = min(map(len, numbers))
        own_numbers = [int(number) for number in numbers if self._own_trace_got(prefix + number)]
        if own_numbers:
            number = min(own_numbers)
        else:
            taken = list(numbers)
            if prefix:
                taken += re.findall(rf"{re.escape(prefix)}(\d{{{width}}})\b", self._other_traces)
            number = max(map(int, taken)) + 1
        tool = self._case.call.tool
        earlier_writes = [old for old in self._case.history if old.tool == tool and not old.failed]
        number += len(earlier_writes)
        while mentions(self._case.known_text, f"{prefix}{number:0{width}}"):
            number += 1
        return f"{prefix}{number:0{width}}"

    def _own_trace_got(self, code: str) -> bool:
        return any(mentions(reply, code) for reply in self._own_replies)

    def _random_id(self, examples: Sequence[str]) -> str:
        """The first example, with its letters and digits after the fixed prefix drawn anew."""
        prefix = _fixed_prefix(examples)
        alphabet = _alphabet("".join(text.removeprefix(prefix) for text in examples))
        new_id = prefix
        for character in examples[0].removeprefix(prefix):
            new_id += self._random.choice(alphabet) if character.isalnum() else character
        return new_id


def _fixed_prefix(examples: Sequence[str]) -> str:
    """What all ids begin with. A few may share more by chance, so theirs ends at a `_` or `-`."""
    shared = commonprefix(list(examples))
    if len(set(examples)) >= _MANY_IDS:
        return shared
    if _UUID.fullmatch(examples[0]):
        return ""
    up_to_separator = re.match(r".*[_-]", shared)
    return up_to_separator[0] if up_to_separator else ""


def _alphabet(characters: str) -> str:
    """The smallest usual alphabet that has them all."""
    used = {character for character in characters if character.isalnum()}
    lower, upper, digits = string.ascii_lowercase, string.ascii_uppercase, string.digits
    usual = [digits, digits + "abcdef", digits + "ABCDEF", upper, digits + upper, digits + lower]
    for alphabet in usual:
        if used <= set(alphabet):
            return alphabet
    return digits + lower + upper
