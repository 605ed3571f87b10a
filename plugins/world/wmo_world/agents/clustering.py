"""Rough groups of prompts that have too little in common to be one agent's."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from wmo_world.agents.templates import Template
from wmo_world.agents.words import Wording, both_ends, wording_of

Groups = list[list[int]]
"""The indexes of the prompts in each group."""

# So many words in a row are seldom shared by chance.
_SHINGLE_WORDS = 5
# So many words at a prompt's end tell agents apart, and seldom reach a variable.
_END_WORDS = 3
# Of many long prompts only the ends are read: so many characters in all, or so many at each end.
_READ_IN_ALL = 2_000_000
_READ_AT_LEAST = 150


def clusters(template: Template, texts: Sequence[str]) -> Groups:
    """Two or more groups, by how prompts open, how they close and their commonest boilerplate.

    A group may still hold several agents.
    """
    wordings = _wordings_of_what_differs(template, texts)
    openings = [wording[:_END_WORDS] for wording in wordings]
    closings = [wording[-_END_WORDS:] for wording in wordings]
    boilerplate = _commonest_shingles(wordings)
    attempts = [
        linked_groups(zip(openings, closings, boilerplate, strict=True)),
        groups_by(openings),
        groups_by(closings),
    ]
    if coarsest := coarsest_split(attempts):
        return coarsest
    groups = groups_by(boilerplate)
    return groups if len(groups) > 1 else groups_by(texts)


def coarsest_split(splits: Iterable[Groups]) -> Groups | None:
    """The split into the fewest groups, of those that have at least two."""
    return min((groups for groups in splits if len(groups) > 1), key=len, default=None)


def groups_by(keys: Iterable[Hashable]) -> Groups:
    """The indexes that have equal keys."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return list(groups.values())


def linked_groups(features: Iterable[Iterable[Hashable]]) -> Groups:
    """The indexes that share a feature, directly or through others. It is a union-find."""
    parents: list[int] = []
    first_with: dict[Hashable, int] = {}

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, its_features in enumerate(features):
        parents.append(index)
        for feature in its_features:
            parents[root(index)] = root(first_with.setdefault(feature, index))
    return groups_by(root(index) for index in range(len(parents)))


def _wordings_of_what_differs(template: Template, texts: Sequence[str]) -> list[Wording]:
    """Each text's wording, less the beginning and the end that all share."""
    head, tail = template.fixed[0], template.fixed[-1]
    length = max(_READ_AT_LEAST, _READ_IN_ALL // (2 * len(texts)))
    middles = (text.removeprefix(head).removesuffix(tail) for text in texts)
    return [wording_of(both_ends(middle, length)) for middle in middles]


def _commonest_shingles(wordings: list[Wording]) -> list[Wording]:
    """For each wording, its run of words that most of the others have too, but not all."""
    shingles = [_shingles(wording) for wording in wordings]
    counts: Counter[Wording] = Counter()
    for runs in shingles:
        counts.update(set(runs))
    for shingle in shingles[0]:
        if counts[shingle] == len(wordings):
            del counts[shingle]
    return [max(runs, key=counts.__getitem__) for runs in shingles]


def _shingles(wording: Wording) -> list[Wording]:
    """Each run of a few consecutive words."""
    count = max(1, len(wording) - _SHINGLE_WORDS + 1)
    return [wording[start : start + _SHINGLE_WORDS] for start in range(count)]
