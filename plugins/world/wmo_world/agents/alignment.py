"""The text that several prompts share, in order.

This is patience diff for any number of texts: what stands exactly once in each of them ties them
together, and the stretches in between are aligned in the same way.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wmo_world.agents.words import tokens_of

Tokens = tuple[str, ...]

# Long runs of tokens are tried first, as a single word may also stand in a variable part.
_ANCHOR_SIZES = (7, 3, 1)
# Long texts share many short runs by chance, and aligning around each of them would be slow.
_LONG_TOKENS = 200
_STRAY_TOKENS = 11
_STRUCTURE = frozenset("\n:\uff1a<=")


@dataclass(frozen=True)
class Alignment:
    """The fixed parts of some texts, and for each gap between two parts every text's value."""

    fixed: list[str]
    gaps: list[list[str]]


@dataclass(frozen=True)
class _CommonRun:
    """A run of tokens that every text has, and where it starts in each."""

    starts: tuple[int, ...]
    size: int

    @property
    def ends(self) -> tuple[int, ...]:
        return tuple(start + self.size for start in self.starts)

    def precedes(self, other: "_CommonRun") -> bool:
        return all(end <= start for end, start in zip(self.ends, other.starts, strict=True))


def align(texts: Sequence[str]) -> Alignment:
    """What two or more different texts share. The first and last fixed part may be empty."""
    fixed = [""]
    gaps: list[list[str]] = []
    tokenised = [tuple(tokens_of(text)) for text in texts]
    # A stack of what is left to align, leftmost on top. Each entry has a stretch of every text.
    pending = [tokenised]
    while pending:
        stretches = pending.pop()
        if len(set(stretches)) == 1:
            fixed[-1] += "".join(stretches[0])
            continue
        matches = _matching_ends(stretches) or _matching_middles(stretches)
        if matches:
            pending.extend(reversed(_cut(stretches, matches)))
        else:
            gaps.append(["".join(stretch) for stretch in stretches])
            fixed.append("")
    return Alignment(fixed, gaps)


def _cut(texts: list[Tokens], matches: list[_CommonRun]) -> list[list[Tokens]]:
    """The stretches before, in, between and after the matches."""
    borders = [(0,) * len(texts)]
    for match in matches:
        borders += [match.starts, match.ends]
    borders.append(tuple(map(len, texts)))
    stretches = []
    for starts, ends in pairwise(borders):
        spans = zip(texts, starts, ends, strict=True)
        stretches.append([text[start:end] for text, start, end in spans])
    return stretches


def _matching_ends(texts: list[Tokens]) -> list[_CommonRun]:
    """The texts' common beginning, or else their common end."""
    for indexes in ([0] * len(texts), [len(text) for text in texts]):
        match = _match_around(texts, indexes)
        if match.size:
            return [match]
    return []


def _matching_middles(texts: list[Tokens]) -> list[_CommonRun]:
    """Matches anywhere in the texts, around the longest anchors that give any."""
    are_long = min(map(len, texts)) > _LONG_TOKENS
    for size in _ANCHOR_SIZES:
        matches = _unique_matches(texts, size)
        if are_long:
            matches = [match for match in matches if not _is_stray(match, texts[0])]
        if matches:
            return _in_one_order(matches)
    return [] if are_long else _first_separator(texts)


def _is_stray(match: _CommonRun, first_text: Tokens) -> bool:
    """Whether a match is just a few words, with no line break or label among them."""
    tokens = first_text[match.starts[0] : match.ends[0]]
    return match.size <= _STRAY_TOKENS and _STRUCTURE.isdisjoint(tokens)


def _unique_matches(texts: list[Tokens], size: int) -> list[_CommonRun]:
    """The matches around each run of so many tokens that stands once in every text."""
    indexes: dict[Tokens, list[int]] = {run: [] for run in _unique_runs(texts[0], size)}
    for text in texts:
        runs = _unique_runs(text, size)
        indexes = {run: [*found, runs[run]] for run, found in indexes.items() if run in runs}
        if not indexes:
            return []
    matches: list[_CommonRun] = []
    for run, starts in indexes.items():
        covered = bool(matches) and starts[0] < matches[-1].ends[0]
        if not covered and run != (" ",):
            matches.append(_match_around(texts, starts))
    return matches


def _unique_runs(text: Tokens, size: int) -> dict[Tokens, int]:
    """Each run of so many tokens that stands only once in the text, and where it starts."""
    runs = [text[start : start + size] for start in range(len(text) - size + 1)]
    counts = Counter(runs)
    return {run: start for start, run in enumerate(runs) if counts[run] == 1}


def _first_separator(texts: list[Tokens]) -> list[_CommonRun]:
    """The first of a sign that every text has equally often, as in "gold, web, en"."""
    for separator in "\n|;,":
        counts = {text.count(separator) for text in texts}
        if len(counts) == 1 and counts != {0}:
            return [_match_around(texts, [text.index(separator) for text in texts])]
    return []


def _match_around(texts: list[Tokens], indexes: list[int]) -> _CommonRun:
    """The longest match that reaches a given index in each text."""

    def agree(offset: int) -> bool:
        tokens = set()
        for text, index in zip(texts, indexes, strict=True):
            if not 0 <= index + offset < len(text):
                return False
            tokens.add(text[index + offset])
        return len(tokens) == 1

    before = after = 0
    while agree(-before - 1):
        before += 1
    while agree(after):
        after += 1
    return _CommonRun(tuple(index - before for index in indexes), before + after)


def _in_one_order(matches: list[_CommonRun]) -> list[_CommonRun]:
    """Those matches that every text has in the same order. Of two that cross, the longer stays."""
    kept: list[_CommonRun] = []
    for match in sorted(matches, key=lambda match: -match.size):
        index = bisect(kept, match.starts[0], key=lambda other: other.starts[0])
        if index > 0 and not kept[index - 1].precedes(match):
            continue
        if index < len(kept) and not match.precedes(kept[index]):
            continue
        kept.insert(index, match)
    return kept
