"""Answer a search that is worded anew with the result of the recorded search that it means."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from wmo_core import Observation
from wmo_world.assumed.answer import EVERYTHING, assumed
from wmo_world.assumed.versions import Version

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+")
_STOP_WORDS_TEXT = """
a about an and any are as at be by can could do does for from how i if in is it me my of on or our
please should that the this to we what when where which who why will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
_STEM_LETTERS = 5


@dataclass
class _SearchResult:
    """One recorded result, with the `queries` that found it and the `stems` that point to it."""

    observation: Observation
    is_own: bool
    stems: set[str]
    queries: list[str] = field(default_factory=list)


def answer_to(
    query: str, own: Sequence[Version], others: Sequence[Version], request: str
) -> Observation | None:
    """The recorded result that shares the most with the query, if it shares enough.

    `own` are the searches of the episode's own trace, made to serve the user's `request`. They win
    a tie, and need share only one word.
    """
    asked = _stems(query)
    results = _search_results(own, others, request)
    results_with = Counter(stem for result in results for stem in result.stems)
    best = _best_matches(asked, results, results_with)
    if any(result.is_own for result in best):
        best = [result for result in best if result.is_own]
    elif not best or not _is_covered(asked, results_with, len(results)):
        return None
    chosen = max(best, key=lambda result: _nearest_query(asked, result)).observation
    return assumed(chosen.content, [EVERYTHING], is_error=chosen.is_error)


def _search_results(
    own: Sequence[Version], others: Sequence[Version], request: str
) -> list[_SearchResult]:
    """Each different result, with the stems of its own text and of its queries."""
    own_contents = {version.observation.content for version in own}
    results: dict[str, _SearchResult] = {}
    for version in [*own, *_consistent_with(own, others)]:
        content = version.observation.content
        if content not in results:
            is_own = content in own_contents
            results[content] = _SearchResult(version.observation, is_own, _stems(content))
        results[content].queries += version.queries
        results[content].stems |= _stems(" ".join(version.queries))
    if len(own_contents) == 1:  # then that result is what the request was about
        results[own_contents.pop()].stems |= _stems(request)
    return list(results.values())


def _consistent_with(own: Sequence[Version], others: Sequence[Version]) -> list[Version]:
    """Where the same search found something else on another day, the own trace is right."""
    own_queries = {query for version in own for query in version.queries}
    consistent = [version for version in others if own_queries.isdisjoint(version.queries)]
    for version in others:
        if any(version.observation.matches(ours.observation) for ours in own):
            consistent.append(version)
    return consistent


def _best_matches(
    asked: set[str], results: Sequence[_SearchResult], results_with: Counter[str]
) -> list[_SearchResult]:
    """Of the results that have every id that is asked for, those with the highest score.

    A stem counts for more the fewer results have it, as in inverse document frequency.
    """

    def score(result: _SearchResult) -> float:
        weights = [math.log(1 + len(results) / results_with[stem]) for stem in asked & result.stems]
        return round(sum(weights), 9)  # so that the order of adding cannot break a tie

    ids = {stem for stem in asked if _is_an_id(stem)}
    scored = [(score(result), result) for result in results if ids <= result.stems]
    highest = max((points for points, _ in scored), default=0)
    return [result for points, result in scored if points == highest and points > 0]


def _nearest_query(asked: set[str], result: _SearchResult) -> float:
    """The Jaccard similarity of our query to the nearest that found this result."""
    recorded = [_stems(query) for query in result.queries]
    return max((len(asked & stems) / len(asked | stems) for stems in recorded), default=0)


def _is_covered(asked: set[str], results_with: Counter[str], results: int) -> bool:
    """Whether most of a query's stems are known, or half, of which one narrows the results."""
    known = asked & results_with.keys()
    if len(known) == len(asked) / 2:
        return any(results_with[stem] < results for stem in known)
    return len(known) > len(asked) / 2


def _stems(text: str) -> set[str]:
    found = (word for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS)
    return {word if _is_an_id(word) else word.removesuffix("s")[:_STEM_LETTERS] for word in found}


def _is_an_id(word: str) -> bool:
    return len(word) >= 3 and any(map(str.isdigit, word))
