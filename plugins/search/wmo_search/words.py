"""Numbers and lists as a person would write them."""

import math
from collections.abc import Sequence

MOST_LISTED = 3


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some_of(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MOST_LISTED])
    return listed if len(names) <= MOST_LISTED else f"{listed} and {len(names) - MOST_LISTED} more"


def figure(value: float, *, beside: float = 0.0) -> str:
    """Three digits, or as many more as it takes to tell the value from the one `beside` it."""
    digits = 3
    while digits < 12 and value != beside and f"{value:.{digits}g}" == f"{beside:.{digits}g}":
        digits += 1
    if 1 <= abs(value) < 1e15:  # no exponent, and no whole digit is rounded away
        digits = max(digits, math.floor(math.log10(abs(value) + 0.5)) + 1)
    return f"{value:,.{digits}g}"


def signed(value: float) -> str:
    return f"+{figure(abs(value))}" if value >= 0 else figure(value)
