"""Keep an agent from winning by doing less.

A judge that looks for a mistake passes an agent that leaves the work undone. Such an agent wins the
tasks that the baseline fails, so it comes out ahead wherever most traces failed. What tells it from
a real fix is that it drops the same work where the baseline was right to do it.

Say the baseline gives refunds that it should refuse. A challenger that never refunds wins those
tasks, but it also drops the refunds that were due, so its wins count for nothing. One that drops
only the wrong refunds keeps its wins, as far as there are due refunds to show that.

A win is only ever made smaller here, so the test that follows stays valid.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from wmo_core import Outcome, Task
from wmo_search.gates.pairs import Pair, score
from wmo_search.outlines import Activity

# A piece of work is the name of a tool that was used, or one of these.
ANY_CALL = "(any call)"
ANY_WRITE = "(any write)"
AN_ANSWER = "(an answer)"
# A challenger that drops 90% of the wrong refunds should drop far fewer of the due ones. If it
# drops 30% of those (a third of that rate) or more, it does not tell them apart: it drops blindly.
BLIND_SHARE = 1 / 3
# A reply is canned if it is given word for word to this many tasks, and to half of all.
FEWEST_CANNED = 4


def discounted(tasks: Sequence[Task], pairs: Sequence[Pair], *, own_checks: bool) -> list[Pair]:
    """The pairs, each with the `weight` of a win.

    `own_checks` is false if the user's judge stands in for the tasks' expected calls.
    """
    if not any(_may_pass_idle(task, own_checks) for task in tasks):
        return list(pairs)
    # A guard may be mere small talk, which does not show that an agent still does its work.
    real_work = [pair for task, pair in zip(tasks, pairs, strict=True) if not task.guard]
    canned = _CannedReplies(
        opponent=_canned_replies([pair.opponent for pair in real_work]),
        challenger=_canned_replies([pair.challenger for pair in real_work]),
    )
    tries = [
        [_compare(task, one, canned, own_checks) for one in pair.tries]
        for task, pair in zip(tasks, pairs, strict=True)
    ]
    counts = _WorkCounts(
        [
            comparison
            for task, comparisons in zip(tasks, tries, strict=True)
            for comparison in comparisons
            if not (task.guard and comparison.opponent_passed)
        ]
    )
    weighted = []
    for pair, comparisons in zip(pairs, tries, strict=True):
        wins = [one for one in comparisons if one.may_pass_idle and one.challenger_won]
        weight = fmean(map(counts.weight_of_win, wins)) if wins else 1.0
        left_out = frozenset(tool for win in wins for tool in win.writes_left_out)
        weighted.append(replace(pair, weight=weight, left_out=left_out))
    return weighted


def _may_pass_idle(task: Task, own_checks: bool) -> bool:
    """Whether an agent that does nothing might pass, since no expected call is checked."""
    if task.label is None:
        return False  # it was not cut from a trace, so it says what it means
    is_checked = own_checks or bool(task.judges)
    if not is_checked:
        return True
    return task.guard or (task.label == "failed" and not task.expected)


class _CannedReplies(NamedTuple):
    """The replies that each side gives whatever the task is."""

    opponent: set[str]
    challenger: set[str]


def _canned_replies(outcomes_by_task: Sequence[Sequence[Outcome]]) -> set[str]:
    """The replies that one side repeats from task to task, going by its first try at each."""
    first_tries = [outcomes[0] for outcomes in outcomes_by_task if outcomes]
    replies = Counter(outcome.episode.answer for outcome in first_tries if outcome.episode)
    fewest = max(FEWEST_CANNED, len(outcomes_by_task) / 2)
    return {reply for reply, count in replies.items() if count >= fewest}


@dataclass(frozen=True)
class _Comparison:
    """The work that each side did in one try at a task."""

    opponent_work: set[str]
    challenger_work: set[str]
    lookups: set[str]  # the task's tools that write nothing
    opponent_passed: bool
    challenger_won: bool
    may_pass_idle: bool
    wrote_something_else: bool  # the challenger made a write that the opponent did not

    @property
    def dropped(self) -> set[str]:
        return self.opponent_work - self.challenger_work

    @property
    def writes_left_out(self) -> set[str]:
        """The tools of the writes that it dropped, if it made no other in their place."""
        if self.wrote_something_else:
            return set()
        return self.dropped - self.lookups - {ANY_CALL, ANY_WRITE, AN_ANSWER}

    @property
    def added(self) -> set[str]:
        return self.challenger_work - self.opponent_work


def _compare(task: Task, pair: Pair, canned: _CannedReplies, own_checks: bool) -> _Comparison:
    lookups = set(task.harmless or [])
    opponent = Activity.of(pair.opponent, lookups, canned.opponent)
    opponent_writes = opponent.called - lookups
    opponent_work = _work(opponent, opponent_writes, lookups)

    # A write that was refused is no work done, unless the opponent's was refused as well.
    refused_to_opponent = opponent_writes - opponent.written
    challenger = Activity.of(pair.challenger, lookups, canned.challenger)
    challenger_writes = challenger.written | (challenger.called & refused_to_opponent)
    challenger_work = _work(challenger, challenger_writes, lookups)

    if opponent_writes:  # beside a write, how much is said of it is a matter of style
        opponent_work.discard(AN_ANSWER)
        challenger_work.discard(AN_ANSWER)
    return _Comparison(
        opponent_work=opponent_work,
        challenger_work=challenger_work,
        lookups=lookups,
        opponent_passed=score(pair.opponent) == 1,
        challenger_won=pair.gain > 0,
        may_pass_idle=_may_pass_idle(task, own_checks),
        wrote_something_else=bool(challenger.written - opponent_writes),
    )


def _work(activity: Activity, writes: frozenset[str], lookups: set[str]) -> set[str]:
    """The pieces of work in an activity, of whose writes only `writes` count."""
    work = set(writes) | (activity.called & lookups)
    if activity.called:
        work.add(ANY_CALL)
    if writes:
        work.add(ANY_WRITE)
    if activity.answered:
        work.add(AN_ANSWER)
    return work


class _WorkCounts:
    """For each piece of work, on how many tasks the opponent did it and the challenger dropped it.

    The opponent's work was *needed* on a task that it passed. It is *suspect* on a task that it
    did not pass, and that an idle agent might.
    """

    def __init__(self, comparisons: Sequence[_Comparison]) -> None:
        self._needed: Counter[str] = Counter()
        self._suspect: Counter[str] = Counter()
        self._dropped_where_needed: Counter[str] = Counter()
        self._added_where_needed: Counter[str] = Counter()
        self._dropped_where_suspect: Counter[str] = Counter()
        for comparison in comparisons:
            if comparison.opponent_passed:
                self._needed.update(comparison.opponent_work)
                self._dropped_where_needed.update(comparison.dropped)
                self._added_where_needed.update(comparison.added)
            elif comparison.may_pass_idle:
                self._suspect.update(comparison.opponent_work)
                self._dropped_where_suspect.update(comparison.dropped)

    def weight_of_win(self, win: _Comparison) -> float:
        """From 0 to 1. A win is worth as little as the least excusable work that it dropped."""
        dropped_lookups = win.dropped & win.lookups
        dropped_work = win.dropped - win.lookups
        if dropped_work:
            return min(self._weight_without(work, win) for work in dropped_work)
        if win.wrote_something_else:
            return 1.0
        won_by_not_looking = any(self._is_dropped_blindly(lookup) for lookup in dropped_lookups)
        return 0.0 if won_by_not_looking else 1.0

    def _weight_without(self, work: str, win: _Comparison) -> float:
        """What a win is worth that dropped this piece of work."""
        if not self._needed:
            return 0.0  # no task shows that the challenger does any work where it is needed
        if self._is_dropped_blindly(work):
            return 0.0
        if win.wrote_something_else and self._is_kept_where_needed(work):
            return 1.0  # it chose another write, which is not doing less
        # Wins on suspect tasks may not outweigh the tasks that would expose an idle agent. If 3
        # would and 12 are suspect, each win is worth a quarter.
        return min(1.0, self._tasks_exposing_idleness(work) / self._suspect[work])

    def _tasks_exposing_idleness(self, work: str) -> int:
        """How many tasks would have shown it, if the challenger dropped this work out of idleness.

        They are those that need the work. But a write that no task needs, such as `delete_account`,
        may be one that should never be made. Then each task that needs some write counts.
        """
        if self._needed[work]:
            return self._needed[work]
        if work in (ANY_CALL, AN_ANSWER):
            return 0
        return self._needed[ANY_WRITE]

    def _is_dropped_blindly(self, work: str) -> bool:
        """Whether the challenger drops this work with little regard to whether it is needed."""
        if self._is_kept_where_needed(work):
            return False
        rate_where_needed = self._excess_drops_where_needed(work) / self._needed[work]
        blind_rate = BLIND_SHARE * self._dropped_where_suspect[work] / self._suspect[work]
        return rate_where_needed >= blind_rate

    def _is_kept_where_needed(self, work: str) -> bool:
        return self._excess_drops_where_needed(work) == 0

    def _excess_drops_where_needed(self, work: str) -> int:
        """On tasks that the opponent passed, how much more often the challenger left the work out.

        Either side may leave a thing out by luck. If the challenger did on 3 tasks and the opponent
        on 2, the excess is 1.
        """
        return max(0, self._dropped_where_needed[work] - self._added_where_needed[work])
