"""Keep an agent from winning by doing less.

A judge that looks for a mistake passes an agent that leaves the work undone. Such an agent wins the
tasks that the baseline fails, so it comes out ahead wherever most traces failed. What tells it from
a real fix is that it drops the same work where the baseline was right to do it.

A win is only ever made smaller here, so the test that follows stays valid.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wmo_core import Outcome, Task
from wmo_search.gates.pairs import Pair, score
from wmo_search.outlines import Work

# A piece of work is a write by its tool's name, a look-up by its tool's, or one of these.
ANY_CALL, ANY_WRITE, AN_ANSWER = "(any call)", "(any write)", "(an answer)"
# Work is dropped blindly if that is done where it was right at least this often as elsewhere.
BLINDLY = 1 / 3
# A reply is canned if it is given word for word to this many tasks, and to half of all.
FEWEST_CANNED = 4


@dataclass(frozen=True)
class _Comparison:
    """What each side did on one task. The opponent was `right` there if it got a full score."""

    theirs: set[str]
    own: set[str]
    right: bool
    at_risk: bool
    lookups: set[str]
    did_something_else: bool


def discounted(tasks: Sequence[Task], pairs: Sequence[Pair], *, own_checks: bool) -> list[Pair]:
    """The pairs, each with the `weight` of a win.

    `own_checks` is false if the user's judge stands in for the tasks' expected calls.
    """
    if not any(_may_pass_idle(task, own_checks) for task in tasks):
        return list(pairs)
    canned = _canned([p.opponent for p in pairs]), _canned([p.challenger for p in pairs])
    compared = [
        _compare(task, pair, canned, own_checks) for task, pair in zip(tasks, pairs, strict=True)
    ]
    tally = _Tally(compared)
    return [
        replace(pair, weight=tally.weight(one)) if one.at_risk and pair.gain > 0 else pair
        for pair, one in zip(pairs, compared, strict=True)
    ]


class _Tally:
    """For each piece of work, how often the opponent did it and the challenger dropped it."""

    def __init__(self, compared: Sequence[_Comparison]) -> None:
        right = [one for one in compared if one.right]
        wrong = [one for one in compared if one.at_risk and not one.right]
        self._needed = Counter(work for one in right for work in one.theirs)
        self._in_doubt = Counter(work for one in wrong for work in one.theirs)
        self._dropped_in_doubt = Counter(work for one in wrong for work in one.theirs - one.own)
        # Either side may leave a thing out by luck, so only the excess counts.
        self._dropped_though_needed = Counter(w for one in right for w in one.theirs - one.own)
        self._dropped_though_needed.subtract(w for one in right for w in one.own - one.theirs)

    def weight(self, one: _Comparison) -> float:
        dropped = one.theirs - one.own
        unseen = dropped & one.lookups
        dropped -= one.lookups
        if not dropped and not one.did_something_else:  # it may have won by not looking
            return float(not any(map(self._is_dropped_blindly, unseen)))
        return min((self._weight_of(work, one) for work in dropped), default=1.0)

    def _weight_of(self, work: str, one: _Comparison) -> float:
        if self._is_dropped_blindly(work) or not self._needed.total():
            return 0.0
        if one.did_something_else and self._dropped_though_needed[work] <= 0:
            return 1.0
        # The tasks that need this work are made to weigh as much as those in doubt. Where none
        # needs this very tool, it may be one that should never be used.
        needed = self._needed[work]
        if not needed and work not in (ANY_CALL, AN_ANSWER):
            needed = self._needed[ANY_WRITE]
        return min(1.0, needed / self._in_doubt[work])

    def _is_dropped_blindly(self, work: str) -> bool:
        if self._dropped_though_needed[work] <= 0:
            return False
        where_needed = self._dropped_though_needed[work] / self._needed[work]
        return where_needed >= BLINDLY * self._dropped_in_doubt[work] / self._in_doubt[work]


def _compare(
    task: Task, pair: Pair, canned: tuple[set[str], set[str]], own_checks: bool
) -> _Comparison:
    harmless = set(task.harmless or [])
    theirs = Work.of(pair.opponent, harmless, canned[0])
    tries = [Work.of([outcome], harmless, canned[1]) for outcome in pair.challenger]
    # A write that was refused is no work done, unless the opponent's was refused as well.
    their_writes, in_vain = theirs.tried - harmless, theirs.tried - harmless - theirs.worked
    owns = [_pieces(own, own.worked | (own.tried & in_vain), harmless) for own in tries]
    # Beside a write, how much is said of it is a matter of style.
    style = {AN_ANSWER} if their_writes else set()
    return _Comparison(
        theirs=_pieces(theirs, their_writes, harmless) - style,
        own=set.intersection(*owns) - style,
        right=score(pair.opponent) == 1,
        at_risk=_may_pass_idle(task, own_checks),
        lookups=harmless,
        did_something_else=all(own.worked - their_writes for own in tries),
    )


def _pieces(work: Work, writes: frozenset[str], harmless: set[str]) -> set[str]:
    kinds = {ANY_CALL: bool(work.tried), ANY_WRITE: bool(writes), AN_ANSWER: work.answered}
    return {*writes, *(work.tried & harmless), *(kind for kind, done in kinds.items() if done)}


def _may_pass_idle(task: Task, own_checks: bool) -> bool:
    """Only a task that was cut from a trace is in question: any other says what it means."""
    if task.label is None:
        return False
    is_checked = own_checks or bool(task.judges)
    return not is_checked or (task.label == "failed" and not task.expected)


def _canned(sides: Sequence[Sequence[Outcome]]) -> set[str]:
    answers = Counter(side[0].episode.answer for side in sides if side and side[0].episode)
    return {text for text, count in answers.items() if count >= max(FEWEST_CANNED, len(sides) / 2)}
