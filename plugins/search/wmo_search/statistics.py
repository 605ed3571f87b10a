"""Paired tests that stay valid however often they are looked at. See docs/statistics.md.

A gambler starts with 1 and bets on each difference being above some level. If on average it is
not, the chance that the wealth ever reaches 1/alpha is at most alpha (Ville's inequality).
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from statistics import fmean

BETS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
FIRST_SHARE = 0.8


def wealth(differences: Iterable[float], level: float = 0.0) -> float:
    """The evidence that the mean of differences from -1 to 1 is above `level`."""
    returns = Counter((difference - level) / (1 + level) for difference in differences)
    logs = [sum(n * _log(1 + bet * gain) for gain, n in returns.items()) for bet in BETS]
    return fmean(math.exp(min(log, 700)) for log in logs)


def signs(differences: Iterable[float]) -> list[int]:
    """Wins, ties and losses as 1, 0 and -1. A rounding error is a tie."""
    return [
        0 if abs(difference) < 1e-12 else 1 if difference > 0 else -1 for difference in differences
    ]


def mean_interval(differences: Sequence[float], alpha: float) -> tuple[float, float]:
    """The means that the test cannot rule out."""
    return _lowest_mean(differences, alpha), -_lowest_mean([-d for d in differences], alpha)


def median_interval(differences: Sequence[float], alpha: float) -> tuple[float, float] | None:
    """The medians that the test on signs cannot rule out. Too few differences bound nothing."""
    ranked, size = sorted(differences), len(differences)
    spared = [n for n in range(size // 2) if wealth([1] * (size - n) + [-1] * n) >= 1 / alpha]
    return (ranked[max(spared)], ranked[-1 - max(spared)]) if spared else None


def score_interval(score: float, units: int) -> tuple[float, float]:
    """Wilson's 95% interval. For scores between 0 and 1 it is wider than it need be."""
    spread = 1.96**2 / units
    middle = (score + spread / 2) / (1 + spread)
    half = math.sqrt(max(0, score * (1 - score)) * spread + spread**2 / 4) / (1 + spread)
    return max(0.0, middle - half), min(1.0, middle + half)


def units_needed(alpha: float, difference: float = 1.0, level: float = 0.0) -> int:
    """The fewest units that can prove anything, if every one of them shows this difference."""
    gain = (difference - level) / (1 + level)
    return next(n for n in count(1) if fmean((1 + bet * gain) ** n for bet in BETS) >= 1 / alpha)


def share(alpha: float, earlier_proofs: int) -> float:
    """A proof's part of the run's error rate. The parts never add up to more than `alpha`."""
    return alpha * ((1 - FIRST_SHARE) * 0.5**earlier_proofs if earlier_proofs else FIRST_SHARE)


def _lowest_mean(differences: Sequence[float], alpha: float) -> float:
    low, high = -1.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if wealth(differences, middle) >= 1 / alpha else (low, middle)
    return low


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf
