"""Paired tests that stay valid however often they are looked at. See docs/statistics.md."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean

ROUNDING_ERROR = 1e-15
BETS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
FIRST_SHARE = 0.8  # of a run's error rate, for its first proof
FINAL_SHARE = 0.8  # of a proof's error rate, for the moment when its data is complete
POWER = 0.8


def wealth(differences: Iterable[float], level: float = 0.0) -> float:
    """The evidence so far that the mean of differences from -1 to 1 is above `level`.

    A gambler starts with 1 and bets on each difference. If the mean is not above the level, the
    chance that the wealth ever reaches 1/alpha is at most alpha (Ville's inequality).
    """
    returns = Counter((difference - level) / (1 + level) for difference in differences)
    logs = [sum(n * _log(1 + bet * gain) for gain, n in returns.items()) for bet in BETS]
    return fmean(math.exp(min(log, 700)) for log in logs)


def p_value(differences: Sequence[float], level: float = 0.0) -> float:
    """Gaffke's test of the same claim on complete data. On wins and losses it is the sign test.

    It adds the worst possible difference, gives each an exponential weight, and asks how often
    the weighted mean is at most the level: how often the weighted gains sum to no more than the
    weighted losses. Five wins of 1 give 1/32.

    Read each weighted gain or loss as a wait with that mean, and the two sums are two chains of
    waits in a race. Such waits have no memory, so where one gain meets one loss, the gain ends
    first with chance loss / (loss + gain), and the race goes on afresh without it.
    """
    gains = [difference - level for difference in differences if difference > level]
    losses = [level - difference for difference in (*differences, -1) if difference < level]
    # The chance that the gains taken so far end before the first j + 1 losses do.
    gains_end_first = [1.0] * len(losses)
    for gain in gains:
        without_this_loss = 0.0
        for j, loss in enumerate(losses):
            without_this_gain = gains_end_first[j]
            chance = (loss * without_this_gain + gain * without_this_loss) / (loss + gain)
            gains_end_first[j] = without_this_loss = chance
    return gains_end_first[-1]


def above(differences: Sequence[float], level: float, alpha: float, *, complete: bool) -> bool:
    """Whether the mean is proven above `level`. Asking after every difference is safe."""
    if wealth(differences, level) >= 1 / (alpha * (1 - FINAL_SHARE)):
        return True
    return complete and p_value(differences, level) <= alpha * FINAL_SHARE


def lowest_mean(differences: Sequence[float], alpha: float, *, complete: bool) -> float:
    """The lowest mean that the test cannot rule out."""
    low, high = -1.0, 1.0
    for _ in range(12):
        middle = (low + high) / 2
        ruled_out = above(differences, middle, alpha, complete=complete)
        low, high = (middle, high) if ruled_out else (low, middle)
    return low


def groups_to_prove(differences: Sequence[float], level: float, alpha: float) -> int | None:
    """About how many groups like these prove their mean above `level`, four times in five.

    This is the normal approximation of `p_value`, with its one added loss. There is no such number
    if their own mean is not above the level.
    """
    returns = [(difference - level) / (1 + level) for difference in differences]
    if not returns or not is_gain(fmean(returns)):
        return None
    mean, square = fmean(returns), fmean(value**2 for value in returns)
    to_prove, to_be_likely = map(NormalDist().inv_cdf, (1 - alpha * FINAL_SHARE, POWER))
    groups = groups_needed(alpha, margin=max(0, -level))
    while True:
        luck = to_be_likely * math.sqrt(groups * max(0, square - mean**2))
        if groups * mean - 1 - luck >= to_prove * math.sqrt(groups * square + 1):
            return groups
        groups += max(1, groups // 50)


def groups_needed(alpha: float, margin: float = 0.0) -> int:
    """The fewest groups that can prove a gain, by all being won, or no loss, by all being tied."""
    chance_of_one_by_luck = max(0.5, 1 - margin) if margin else 0.5
    return math.ceil(math.log(alpha * FINAL_SHARE) / math.log(chance_of_one_by_luck))


def is_gain(difference: float) -> bool:
    """Whether it is above zero by more than a rounding error."""
    return difference >= ROUNDING_ERROR


def signs(differences: Iterable[float]) -> list[int]:
    """Wins, ties and losses as 1, 0 and -1."""
    return [_sign(difference) for difference in differences]


def median_interval(differences: Sequence[float], alpha: float) -> tuple[float, float] | None:
    """The medians that betting on signs cannot rule out. Too few differences bound nothing."""
    ranked, size = sorted(differences), len(differences)
    spared = [n for n in range(size // 2) if wealth([1] * (size - n) + [-1] * n) >= 1 / alpha]
    return (ranked[max(spared)], ranked[-1 - max(spared)]) if spared else None


def pairs_needed(alpha: float) -> int:
    """The fewest pairs of runs that can prove a gain, by all being won."""
    return next(n for n in range(1, 99) if wealth([1] * n) >= 1 / alpha)


def score_interval(score: float, units: int) -> tuple[float, float]:
    """Wilson's 95% interval. For scores between 0 and 1 it is wider than it need be."""
    spread = 1.96**2 / units
    middle = (score + spread / 2) / (1 + spread)
    half = math.sqrt(max(0, score * (1 - score)) * spread + spread**2 / 4) / (1 + spread)
    return max(0.0, middle - half), min(1.0, middle + half)


def share(alpha: float, earlier_proofs: int) -> float:
    """A proof's part of the run's error rate. The parts never add up to more than `alpha`."""
    if earlier_proofs == 0:
        return alpha * FIRST_SHARE
    return alpha * ((1 - FIRST_SHARE) * 0.5**earlier_proofs)


def _sign(difference: float) -> int:
    if is_gain(difference):
        return 1
    return 0 if abs(difference) < ROUNDING_ERROR else -1


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf
