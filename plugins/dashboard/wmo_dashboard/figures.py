"""Numbers as a reader needs them: with their unit, and with the digits that tell two apart."""

import math
from dataclasses import dataclass

from wmo_core import Bill

DIGITS, DIGITS_OF_A_GAP, MOST_DIGITS = 4, 2, 15


def number(value: float | None, beside: float | None = None, *, digits: int = DIGITS) -> str:
    """So many digits, or as many more as show how far it is from the number `beside` it."""
    if value is None:
        return "-"
    if not value or not math.isfinite(value):
        return f"{value + 0:g}".replace("-0", "0")
    if beside is not None and math.isfinite(value - beside) and not _is_rounding(value, beside):
        needed = _magnitude(value) - _magnitude(value - beside) + DIGITS_OF_A_GAP
        digits = min(max(digits, needed), MOST_DIGITS)
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - _magnitude(value))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def signed(value: float) -> str:
    text = number(value, digits=3)
    return f"+{text}" if value > 0 else text


def percent(value: float | None, beside: float | None = None) -> str:
    """A score from 0 to 1. It reads 100% only if it is 1."""
    if value is None:
        return "-"
    if beside is None or abs(1 - value) < abs(beside - value) or beside == value:
        beside = 1
    near = 100 * beside if abs(value - beside) < 0.002 else None
    return f"{number(100 * value, near, digits=3)}%"


def shift(share: float | None) -> str:
    """How far a figure moved, as a share of what it was. A fall has a minus, good or bad."""
    return "-" if share is None else f"{signed(round(100 * share, 10))}%"


def share(part: int, whole: int) -> str:
    """A percentage that is 100 only if nothing is missing."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "-"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def money(bill: Bill) -> str:
    """An unknown price is never shown as zero, and nor is a small one."""
    if bill.calls and bill.usd is None:
        return "unpriced"
    usd = bill.usd or 0
    priced = f"${number(usd, digits=2)}" if usd < 0.001 else f"${usd:,.4f}"
    return f"{priced} + {bill.unpriced_calls:,} unpriced" if bill.unpriced_calls else priced


@dataclass(frozen=True)
class Scale:
    """How a run's scores are written: over tasks as percentages, and otherwise in their `unit`."""

    is_of_tasks: bool
    unit: str = ""

    def score(self, value: float | None, beside: float | None = None) -> str:
        if self.is_of_tasks or value is None:
            return percent(value, beside)
        return f"{number(value, beside)} {self.unit}".rstrip()

    def interval(self, ends: tuple[float, float] | None) -> str:
        if ends is None or ends[0] == ends[1]:
            return ""
        low, high = ends
        ends_in_words = f"{self.score(low, high)} to {self.score(high, low)}"
        return f"95% interval {ends_in_words}" if self.is_of_tasks else ends_in_words

    def gain(self, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{signed(round(self.factor * value, 12))} {self.unit_of_a_gain}".rstrip()

    @property
    def factor(self) -> int:
        return 100 if self.is_of_tasks else 1

    @property
    def unit_of_a_gain(self) -> str:
        return "points" if self.is_of_tasks else self.unit


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _is_rounding(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-13)
