"""What the two sides of a table spent on the same tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from wmo_core import Outcome
from wmo_dashboard.figures import number
from wmo_dashboard.results import Result, Table


@dataclass(frozen=True)
class Costs:
    """The mean cost of an episode: in dollars if every call has a price, and else in tokens."""

    in_dollars: bool
    before: Sequence[Outcome]
    after: Sequence[Outcome]

    @classmethod
    def of(cls, table: Table) -> "Costs":
        """A task is left out if the candidate's tokens went unreported, as it is in the proof."""
        before: list[Outcome] = []
        after: list[Outcome] = []
        bills = []
        for row in table.rows:
            theirs, own = row.before.outcomes if row.before else [], row.after.outcomes
            bills += [outcome.bill for outcome in (*theirs, *own)]
            if theirs and not any(outcome.bill.unreported_calls for outcome in own):
                before += theirs
                after += own
        is_priced = all(bill.unpriced_calls <= bill.unreported_calls for bill in bills)
        return cls(is_priced and any(bill.usd for bill in bills), before, after)

    def of_result(self, result: Result | None) -> str:
        if result is None:
            return "-"
        if any(outcome.bill.unreported_calls for outcome in result.outcomes):
            return "unreported"
        return self.written(result.outcomes)

    def written(self, outcomes: Sequence[Outcome]) -> str:
        if not outcomes:
            return "-"
        bills = [outcome.bill for outcome in outcomes]
        if self.in_dollars:
            return f"${number(fmean(bill.usd or 0 for bill in bills), digits=3)}"
        return f"{number(fmean(bill.input_tokens + bill.output_tokens for bill in bills))} tokens"
