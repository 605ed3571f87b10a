"""What the test groups show. Each claim is tested at the reading that is least in its favour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from wmo_core import Cause, Conclusion
from wmo_search import statistics
from wmo_search.gates.by_finding import only
from wmo_search.gates.costs import Costs
from wmo_search.gates.protocols import Question, Reach
from wmo_search.gates.readings import Contest
from wmo_search.statistics import is_gain

LOW_SCORE = 0.1


@dataclass(frozen=True)
class Claims:
    """The contests of each group that has been played. They are `complete` if none is left.

    Where tasks are `aimed` at a finding, "better" must be proven both of them and of all. To need
    two tests to pass adds no risk of a false win, so each has the whole of `alpha`.
    """

    groups: Sequence[Sequence[Contest]]
    question: Question
    alpha: float
    complete: bool
    aimed: frozenset[str] = frozenset()

    @cached_property
    def of_the_finding(self) -> "Claims | None":
        """What the aimed tasks show by themselves. A lower cost is not asked of a finding."""
        if not self.aimed or self.question.seeks_cost:
            return None
        return Claims(only(self.groups, self.aimed), self.question, self.alpha, self.complete)

    @property
    def lacks_only_the_finding(self) -> bool:
        """Whether a gain is proven on all the tasks together, and none on the finding's."""
        return self.verdict != "better" and self._is_better(self.counted)

    @property
    def gains_elsewhere(self) -> bool:
        """Whether it is ahead in all, and not on the finding."""
        finding = self.of_the_finding
        return finding is not None and self._is_ahead and not finding._is_ahead

    @cached_property
    def verdict(self) -> Conclusion:
        finding = self.of_the_finding
        if self._is_better(self.counted) and (not finding or finding._is_better(finding.counted)):
            return "better"
        if self._is_worse(self.possible):
            return "worse"
        return "no worse" if self._is_no_worse(self.counted) else "inconclusive"

    @property
    def is_settled(self) -> bool:
        """Whether to play on could not give the user a better answer."""
        if self.verdict == "no worse":
            return self.question.tolerance > 0 and not self.question.seeks_cost
        return self.verdict != "inconclusive"

    @property
    def cause(self) -> Cause | None:
        """Why the question is still open, if it is."""
        if self.question.is_answered_by(self.verdict):
            return None
        if not self.groups:
            return "too few"
        if cause := self._cause_in_the_finding:
            return cause
        if self._hangs_on_doubt:
            return "doubt"
        if self.only_did_less or self._doing_less_hides_a_loss:
            return "doing less"
        if self._has_nothing_to_lose and (self.question.allowance or not self._is_ahead):
            return "nothing to lose"
        if self.is_too_few:
            return "too few"
        if self._loses_task_by_task and self._above(self.counted, -self.question.margin):
            return "uneven groups"
        if self.question.seeks_cost and self.verdict == "no worse":
            return "cost"
        return "luck"

    @property
    def _cause_in_the_finding(self) -> Cause | None:
        finding = self.of_the_finding
        if finding is None or self.question.allowance:
            return None
        if self.complete and finding.is_too_few:
            return "too few"
        if self.gains_elsewhere and not finding._hangs_on_doubt:
            return "elsewhere"
        return finding.cause if self.lacks_only_the_finding else None

    @property
    def is_too_few(self) -> bool:
        return len(self.groups) < statistics.groups_needed(self.alpha, self.question.allowance)

    @property
    def may_hide_a_regression(self) -> bool:
        """Whether the scores point to a loss, and only doubt, doing less or few tasks spare it."""
        if not self.groups:
            return True
        cannot_show_one = len(self.groups) < statistics.groups_needed(self.alpha)
        earned = self._means(lambda contest: contest.challenger.earned - contest.opponent.earned)
        lead = min(fmean(earned), fmean(self._in_work))
        is_behind = is_gain(-lead - self.question.tolerance)
        return (
            self._is_worse(earned)
            or self._is_worse(self._in_work)
            or (cannot_show_one and is_behind)
            or self.cause == "uneven groups"
        )

    @property
    def only_did_less(self) -> bool:
        """Whether the lead is gone once the wins that came of doing less are discounted."""
        sure = self._means(lambda contest: contest.sure_lead)
        return is_gain(sum(sure)) and not is_gain(sum(self.counted))

    @property
    def _doing_less_hides_a_loss(self) -> bool:
        """Whether its wins by doing less keep it from being proven worse, or from looking it."""
        as_judged = self._means(lambda contest: contest.lead)
        if not is_gain(sum(as_judged) - sum(self.scored)):
            return False
        is_behind = is_gain(-sum(self._in_work))
        return self._is_worse(self._in_work) or (is_behind and not is_gain(-sum(as_judged)))

    @cached_property
    def _in_work(self) -> list[float]:
        return self._means(lambda contest: contest.lead_in_work)

    def shown_lead(self, contest: Contest) -> float:
        """What the gain and the score credit. A win that counts for nothing is never in them.

        One that counts in part is shown in full, unless the challenger is ahead only that way.
        """
        if self._is_ahead_by_weight:
            return contest.lead_if_wins_count_in_full
        return contest.weighted_lead

    @cached_property
    def _is_ahead_by_weight(self) -> bool:
        groups = self.judged_on_both_sides
        return is_gain(sum(fmean(one.weighted_lead for one in group) for group in groups))

    @cached_property
    def counted(self) -> list[float]:
        return self._means(lambda contest: contest.counted_lead)

    @cached_property
    def scored(self) -> list[float]:
        return [fmean(map(self.shown_lead, group)) for group in self.judged_on_both_sides]

    @property
    def judged_on_both_sides(self) -> list[list[Contest]]:
        """Only these groups' scores can be set side by side."""
        groups = [[one for one in group if one.has_both_scores] for group in self.groups]
        return [group for group in groups if group]

    @cached_property
    def possible(self) -> list[float]:
        return self._means(lambda contest: contest.possible_lead)

    @cached_property
    def costs(self) -> Costs:
        return Costs([[pair for one in group for pair in one.turns] for group in self.groups])

    @property
    def interval(self) -> tuple[float, float]:
        """From the least that one reading shows, to the most that the other allows."""
        low = statistics.lowest_mean(self.counted, self.alpha, complete=self.complete)
        losses = [-lead for lead in self.possible]
        return low, -statistics.lowest_mean(losses, self.alpha, complete=self.complete)

    @property
    def within_reach(self) -> Reach | None:
        """The verdict that more groups would prove, if the results so far are no luck."""
        if self.of_the_finding and self.lacks_only_the_finding:
            return self.of_the_finding.within_reach
        question, losses = self.question, [-lead for lead in self.possible]
        claims: list[tuple[Conclusion, list[float], float]] = [
            ("no worse", self.counted, -question.margin),
            ("worse", losses, question.tolerance),
        ]
        if self._is_ahead and not question.allowance:
            claims = [("better", self.counted, 0)]
        reaches = []
        for verdict, leads, level in claims:
            wanted = statistics.groups_to_prove(leads, level, self.alpha)
            if wanted and verdict != self.verdict:
                reaches.append(Reach(max(1, wanted - len(self.groups)), verdict))
        return min(reaches, default=None)

    def _is_better(self, leads: Sequence[float]) -> bool:
        if not self.question.seeks_cost:
            return self._above(leads, 0) and not self._loses_task_by_task
        if not self._is_no_worse(leads):
            return False
        return self._above(self.costs.cheaper, 0) and self.costs.saving > 0

    def _is_no_worse(self, leads: Sequence[float]) -> bool:
        if not self._above(leads, -self.question.margin):
            return False
        return not self._has_nothing_to_lose and not self._loses_task_by_task

    def _is_worse(self, leads: Sequence[float]) -> bool:
        return self._above([-lead for lead in leads], self.question.tolerance)

    def _above(self, values: Sequence[float], level: float) -> bool:
        return statistics.above(values, level, self.alpha, complete=self.complete)

    @property
    def _has_nothing_to_lose(self) -> bool:
        """Where neither side scores, as with a dead endpoint, "no worse" could not have failed."""
        opponent = self._means(lambda contest: contest.opponent.earned)
        challenger = self._means(lambda contest: contest.challenger.earned)
        return max(fmean(opponent), fmean(challenger)) <= min(self.question.margin, LOW_SCORE)

    @property
    def _hangs_on_doubt(self) -> bool:
        """Whether some way of settling the doubt would have answered the question."""
        sure = self._means(lambda contest: contest.sure_lead)
        if sure == self.possible:
            return False
        at_best = [
            best - (least - counted)  # a win that came of doing less stays discounted
            for best, least, counted in zip(self.possible, sure, self.counted, strict=True)
        ]
        return self._above(at_best, -self.question.allowance) or self._is_worse(sure)

    @property
    def _loses_task_by_task(self) -> bool:
        """A group counts once, so one that holds many tasks could hide a large loss."""
        leads = [contest.lead for group in self.groups for contest in group]
        return fmean(leads) < -self.question.margin

    @property
    def _is_ahead(self) -> bool:
        return is_gain(sum(self.scored))

    def _means(self, value: Callable[[Contest], float]) -> list[float]:
        return [fmean(map(value, group)) for group in self.groups]
