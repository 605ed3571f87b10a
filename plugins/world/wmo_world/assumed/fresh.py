"""Make up the ids and times that a write's reply would have had."""

import re
import string
from collections.abc import Sequence
from datetime import timedelta
from os.path import commonprefix
from random import Random

from wmo_world.assumed.cases import Case
from wmo_world.calls import digest, mentions
from wmo_world.volatile import TIME, time_of, written_like

_COUNTER = re.compile(r"(\D*)(\d{1,9})")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_SECONDS_A_WRITE = 7


class Fresh:
    """The same episode gets the same values each time that it is played.

    `own` holds the replies that the episode's own trace got from this tool, and `elsewhere` the
    text of other traces, whose ids are taken.
    """

    def __init__(self, case: Case, start: str, own: Sequence[str], elsewhere: str) -> None:
        self._case, self._own, self._elsewhere = case, own, elsewhere
        self._earlier = sum(old.tool == case.call.tool and not old.failed for old in case.history)
        steps = [old.outcome for old in case.history]
        self._random = Random(digest(start, *steps, case.call.key))

    def id_like(self, examples: Sequence[str]) -> str:
        """The next number, where ids are counted, and otherwise random characters in their form."""
        counted = [found for text in examples if (found := _COUNTER.fullmatch(text))]
        if len(counted) == len(examples) and len({found[1] for found in counted}) == 1:
            return self._next_number(counted[0][1], [found[2] for found in counted])
        example = examples[0]
        fixed = re.match(r".*[_-]|", commonprefix(list(examples)))
        kept = "" if _UUID.fullmatch(example) or fixed is None else fixed[0]
        if len(set(examples)) >= 5:
            kept = commonprefix(list(examples))
        alphabet = _alphabet("".join(text[len(kept) :] for text in examples))
        rest = (self._random.choice(alphabet) if c.isalnum() else c for c in example[len(kept) :])
        return kept + "".join(rest)

    def times_in(self, text: str, donor: Case) -> str:
        """The text with each time as far from now as it was from the time of its own trace."""
        now, then = self._case.now, donor.now
        shift = now - then if now and then else timedelta()
        days = timedelta((now.date() - then.date()).days) if now and then else timedelta()
        later = timedelta(seconds=_SECONDS_A_WRITE * (1 + len(self._case.history)))

        def shifted(found: re.Match[str]) -> str:
            if (time := time_of(found[0])) is None:
                return found[0]
            is_a_stamp = len(found[0]) > 10 and (then is None or time.date() == then.date())
            if is_a_stamp and now:
                return written_like(now + later, found[0])
            return written_like(time + (shift + later if is_a_stamp else days), found[0])

        return TIME.sub(shifted, text)

    def _next_number(self, prefix: str, numbers: Sequence[str]) -> str:
        ours = [int(n) for n in numbers if any(mentions(text, prefix + n) for text in self._own)]
        width = min(map(len, numbers))
        if prefix and not ours:
            like_them = rf"{re.escape(prefix)}(\d{{{width}}})\b"
            numbers = [*numbers, *re.findall(like_them, self._elsewhere)]
        number = (min(ours) if ours else max(map(int, numbers)) + 1) + self._earlier
        while mentions(self._case.heard, f"{prefix}{number:0{width}}"):
            number += 1
        return f"{prefix}{number:0{width}}"


def _alphabet(characters: str) -> str:
    """The smallest usual alphabet that has them all."""
    used = {character for character in characters if character.isalnum()}
    lower, upper, digits = string.ascii_lowercase, string.ascii_uppercase, string.digits
    usual = digits, digits + lower[:6], digits + upper[:6], upper, digits + upper, digits + lower
    return next((one for one in usual if used <= set(one)), digits + lower + upper)
