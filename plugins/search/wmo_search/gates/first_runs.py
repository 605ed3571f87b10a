"""Notice a gain that a candidate's very first run lacked, as when it keeps its answer in a file.

Each run has a clean checkout, but the rest of the machine is shared. An honest cache of compiled
code looks the same from here, so this is a caution and changes no verdict.
"""

from collections.abc import Sequence
from statistics import median

from wmo_search.words import figure

LARGE = 1.5  # the ratio of the two sides' typical scores
FEWEST_LATER_RUNS = 3
# As shares of the gain: what the first run shows at most, what each later one shows at least, and
# the warm-up of the baseline that would explain the difference.
NEXT_TO_NONE, MOST_OF_IT, SHARED_WARM_UP = 1 / 4, 2 / 3, 1 / 2
MOST_BY_LUCK = 1 / 2


def slow_first_run(baseline: Sequence[float], own: Sequence[float]) -> str:
    """The caution, or "". Each side's scores are in the order of its runs, and `own` has won."""
    if len(own) <= FEWEST_LATER_RUNS:
        return ""
    first, *later = own
    before, after = median(baseline), median(later)
    smaller, larger = sorted([abs(before), abs(after)])
    if larger <= LARGE * smaller:
        return ""

    def share_of_the_gain(score: float) -> float:
        return (score - before) / (after - before)

    # On a noisy machine, the baseline's own best run may show more than next to none.
    by_luck = min(MOST_BY_LUCK, max(NEXT_TO_NONE, *map(share_of_the_gain, baseline)))
    if share_of_the_gain(first) > by_luck or min(map(share_of_the_gain, later)) < MOST_OF_IT:
        return ""
    if -share_of_the_gain(baseline[0]) >= SHARED_WARM_UP:
        return ""
    return (
        f"its very first run showed next to none of the gain: it scored {figure(first)}, its "
        f"{len(later)} later runs about {figure(after)}, and the baseline about {figure(before)}. "
        "It may keep results from one run to the next, as in a file outside its checkout. "
        "Read its diff."
    )
