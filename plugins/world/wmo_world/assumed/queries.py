"""Answer a search that is worded anew with the result of the recorded search that it means."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from wmo_core import Observation
from wmo_world.assumed.answer import EVERYTHING, assumed
from wmo_world.assumed.versions import Version

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+")
_FILLER_TEXT = """
a about an and any are as at be by can could do does for from how i if in is it me my of on or our
please should that the this to we what when where which who why will with would you your
"""
_FILLER = frozenset(_FILLER_TEXT.split())
_STEM = 5


def answer_to(
    query: str, own: Sequence[Version], others: Sequence[Version], request: str
) -> Observation | None:
    """`own` are the searches of the episode's own trace, made to serve the user's `request`.

    Words count for more the fewer results they lead to. The own trace wins a tie.
    """
    asked = _stems(query)
    own_queries = {text for version in own for text in version.queries}
    # Where the same search found something else on another day, the own trace is right.
    others = [version for version in others if own_queries.isdisjoint(version.queries)] + [
        version
        for version in others
        if any(version.observation.matches(o.observation) for o in own)
    ]
    known: dict[str, set[str]] = {}
    results: dict[str, Observation] = {}
    for version in (*own, *others):
        content = version.observation.content
        known.setdefault(content, _stems(content)).update(_stems(" ".join(version.queries)))
        results.setdefault(content, version.observation)
    own_results = {version.observation.content for version in own}
    for content in own_results if len(own_results) == 1 else ():
        known[content] |= _stems(request)

    leads_to = Counter(stem for stems in known.values() for stem in stems)
    scores = {
        content: round(sum(math.log(1 + len(known) / leads_to[s]) for s in asked & stems), 9)
        for content, stems in known.items()
        if _ids(asked) <= stems
    }
    best = [content for content, score in scores.items() if 0 < score == max(scores.values())]
    if ours := [content for content in best if content in own_results]:
        best = ours
    elif not best or not _is_covered(asked, leads_to, len(known)):
        return None

    def nearest_query(content: str) -> float:
        versions = (one for one in (*own, *others) if one.observation.content == content)
        recorded = [_stems(text) for version in versions for text in version.queries]
        return max((len(asked & one) / len(asked | one) for one in recorded), default=0)

    chosen = max(best, key=nearest_query)
    return assumed(chosen, [EVERYTHING], is_error=results[chosen].is_error)


def _is_covered(asked: set[str], leads_to: Counter[str], results: int) -> bool:
    """Whether most of a query was searched for before, or half of it with a word that tells."""
    met = asked & leads_to.keys()
    tells = any(leads_to[stem] < results for stem in met)
    return 2 * len(met) > len(asked) or (tells and 2 * len(met) == len(asked))


def _stems(text: str) -> set[str]:
    found = (word for word in _WORD.findall(text.casefold()) if word not in _FILLER)
    return {word if _is_an_id(word) else word.removesuffix("s")[:_STEM] for word in found}


def _ids(stems: set[str]) -> set[str]:
    return set(filter(_is_an_id, stems))


def _is_an_id(word: str) -> bool:
    return len(word) >= 3 and any(map(str.isdigit, word))
