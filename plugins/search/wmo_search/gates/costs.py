"""What two sides spent on the same tasks."""

from collections.abc import Sequence

from wmo_core import Bill, Outcome
from wmo_search.gates.pairs import Pair
from wmo_search.statistics import signs


class Costs:
    """Of some units, such as groups: in dollars if every call has a price, and else in tokens.

    A call whose usage was never reported is not free. Where the challenger made one, its cost is
    in doubt: that unit counts as dearer, and is left out of the total.
    """

    def __init__(self, units: Sequence[Sequence[Pair]]) -> None:
        theirs = [[one for pair in unit for one in pair.opponent] for unit in units]
        own = [[one for pair in unit for one in pair.challenger] for unit in units]
        bills = [outcome.bill for unit in (*theirs, *own) for outcome in unit]
        self.in_dollars = any(bill.usd for bill in bills) and all(map(_is_priced, bills))
        self._known = [
            (self._cost(opponent), self._cost(challenger))
            for opponent, challenger in zip(theirs, own, strict=True)
            if not any(outcome.bill.unreported_calls for outcome in challenger)
        ]
        self.in_doubt = len(units) - len(self._known)

    @property
    def cheaper(self) -> list[int]:
        """For each unit, 1 if the challenger was cheaper, 0 for a tie, and otherwise -1."""
        return signs(theirs - own for theirs, own in self._known) + [-1] * self.in_doubt

    @property
    def saving(self) -> float:
        """The share of the opponent's cost that the challenger saves."""
        theirs = sum(theirs for theirs, _ in self._known)
        return 1 - sum(own for _, own in self._known) / theirs if theirs else 0.0

    def _cost(self, outcomes: Sequence[Outcome]) -> float:
        if self.in_dollars:
            return sum(outcome.bill.usd or 0 for outcome in outcomes)
        return sum(outcome.bill.input_tokens + outcome.bill.output_tokens for outcome in outcomes)


def _is_priced(bill: Bill) -> bool:
    return bill.unpriced_calls <= bill.unreported_calls
