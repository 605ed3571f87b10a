"""Tell when two failures have the same cause, from the words of their judge."""

import re

from wmo_core import Outcome
from wmo_search.records import headline

# What differs between two cases of one fault: quoted texts, arguments, and values with a digit.
_PARTICULARS = (
    (re.compile(r'"(?:[^"\\\n]|\\.)*"|(?<!\w)\'[^\'\n]*\'(?!\w)'), "…"),
    (re.compile(r"(?<=\w)\([^()\n]*\)"), ""),
    (re.compile(r"(?<==)(\[[^\n;]*\]|\{[^\n;]*\})|(?<![\w-])[\w#$-]*\d(?:[\w-]|\.\d)*"), "…"),
)


def causes_of(outcome: Outcome) -> list[str]:
    """Both `missing refund(id="A1")` and `missing refund(id="B2")` are "missing refund"."""
    text = (outcome.error or outcome.reason)[:4000]
    for particular, general in _PARTICULARS:
        text = particular.sub(general, text)
    causes = [headline(part, 140) for part in re.split(r"; |\n", text) if part.strip()]
    if outcome.episode and outcome.episode.stop == "max_turns":
        causes.append("it ran out of turns")
    if outcome.unknown:
        causes.append("the world could not answer a call, which may be no fault of the parent")
    return list(dict.fromkeys(causes))
