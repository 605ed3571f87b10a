"""Notice an outage that gave no error, such as an endpoint that answered nonsense for a while.

Both sides fail then, and such ties would hide a loss and pass for evidence of "no worse". Groups
are played in a random order, so hard ones do not come in a long row by themselves.
"""

import math
from collections.abc import Sequence
from itertools import groupby

BY_CHANCE = 0.01  # a row of failures that is rarer than this is taken for an outage


def outages_in(failed: Sequence[bool]) -> set[int]:
    """The places in these results that lie in a row of failures too long to be chance."""
    places: set[int] = set()
    total, failures = len(failed), sum(failed)
    for is_failure, members in groupby(range(total), key=failed.__getitem__):
        row = list(members)
        if is_failure and _chance_of_a_row(len(row), failures, total) < BY_CHANCE:
            places.update(row)
    return places


def _chance_of_a_row(length: int, failures: int, total: int) -> float:
    """At most this, if so many failures fall among the total at random."""
    at_one_place = math.comb(failures, length) / math.comb(total, length)
    return at_one_place * (total - failures + 1)  # it starts the results, or follows a success
