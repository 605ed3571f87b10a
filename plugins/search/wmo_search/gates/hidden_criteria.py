"""The criteria that got worse where the score did not, as on a task that both sides fail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from wmo_core import Outcome
from wmo_search.gates.readings import Contest
from wmo_search.records import headline
from wmo_search.statistics import signs, wealth
from wmo_search.words import MOST_LISTED, count


def cautions(contests: Sequence[Contest], alpha: float) -> list[str]:
    """Each criterion is tested at the whole of alpha, which will do for a caution."""
    losses: dict[str, list[float]] = defaultdict(list)
    for contest in contests:
        if not contest.is_broken:
            for name, loss in _losses(contest):
                losses[name].append(loss)
    sentences = [
        f'the criterion "{headline(name, 60)}" got worse on '
        f"{count(signs(found).count(1), 'task')} whose score did not fall. The verdict is of the "
        "whole score, so look at that before you ship."
        for name, found in sorted(losses.items())
        if wealth(signs(found)) >= 1 / alpha
    ]
    return sentences[:MOST_LISTED]


def _losses(contest: Contest) -> Iterator[tuple[str, float]]:
    theirs = _means([outcome for pair in contest.turns for outcome in pair.opponent])
    own = _means([outcome for pair in contest.turns for outcome in pair.challenger])
    for name in theirs.keys() & own.keys():
        yield name, theirs[name] - own[name]


def _means(outcomes: Sequence[Outcome]) -> dict[str, float]:
    names = {name for outcome in outcomes for name in outcome.criteria}
    return {
        name: fmean(one.criteria[name] for one in outcomes if name in one.criteria)
        for name in names
    }
