"""Instructions that only some prompts have, right next to a variable.

No fixed text parts them from the variable, so they show as a sentence that many of a slot's
values begin or end with. A retrieved document recurs too, but in changing places.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

from wmo_world.agents.clustering import Groups, groups_by
from wmo_world.agents.cues import gives_order
from wmo_world.agents.templates import Slot
from wmo_world.agents.words import Wording, count_plain, is_prose, sentences_of, wording_of

_FIRST, _LAST = 0, -1
# Rarer sentences than this recur in free text by chance.
_LEAST_SHARE = 0.005
# Next to labelled data, more recurring sentences than this are part of the data.
_MOST_VERSIONS = 3
# Without a label there may be more: the roles under one header.
_MOST_ROLES = 12
# No sentence is longer than this many characters.
_REACH = 1500
# Of very long values fewer are read: so many characters in all.
_READ_IN_ALL = 3_000_000


@dataclass(frozen=True)
class _Value:
    """A slot's value, with its sentences from one edge inwards."""

    text: str
    sentences: list[str]
    wordings: list[Wording]


def splits_at_edges(slot: Slot, holds_data: bool) -> list[Groups]:
    """The ways in which instructions at the slot's edges divide its prompts."""
    if not any(len(sentences_of(value[:_REACH])) > 1 for value in slot.sample):
        return []
    is_enclosed = slot.after.lstrip(".\n ").startswith(("</", '"', "}", "]", "```"))
    if holds_data and is_enclosed:
        return []
    values = _read(slot.sample)
    splits = [_split(slot, [_backwards(value) for value in values], _LAST, holds_data)]
    if not holds_data:
        splits.append(_split(slot, values, _FIRST, holds_data))
    return splits


def _split(slot: Slot, values: list[_Value], edge: int, holds_data: bool) -> Groups:
    instructions = _instructions(values, holds_data)
    if not instructions:
        return []
    keys = {}
    for text in set(slot.values):
        wording = _wording_at(text, edge)
        keys[text] = wording if wording in instructions else None
    return groups_by(keys[text] for text in slot.values)


def _instructions(values: list[_Value], holds_data: bool) -> set[Wording]:
    """The sentences at the values' edge that are instructions."""
    recurring = _by_recurring_edge(values)
    inner = Counter(wording for value in values for wording in set(value.wordings[1:]))
    is_mix = any(inner[wording] for wording in recurring)
    are_few = len(recurring) <= (_MOST_VERSIONS if holds_data else _MOST_ROLES)
    found = set()
    for wording, holders in recurring.items():
        size = _count_shared_sentences(holders)
        is_whole_value = all(len(holder.sentences) == size for holder in holders)
        if inner[wording] or is_whole_value:
            continue
        first = holders[0]
        is_order = gives_order(first.sentences[0]) or gives_order(first.sentences[size - 1])
        stands_apart = not holds_data or _stands_apart(holders, size)
        if is_order and (are_few or stands_apart):
            found.add(wording)
        if are_few and stands_apart and not is_mix:
            found.add(wording)
    return found


def _by_recurring_edge(values: list[_Value]) -> dict[Wording, list[_Value]]:
    """The values that have each recurring sentence at their edge."""
    holders: dict[Wording, list[_Value]] = defaultdict(list)
    for value in values:
        if value.wordings and _is_sentence(value.wordings[0]):
            holders[value.wordings[0]].append(value)
    least = max(2, _LEAST_SHARE * len(values))
    return {wording: found for wording, found in holders.items() if len(found) >= least}


def _count_shared_sentences(values: list[_Value]) -> int:
    count = 0
    for wordings in zip(*(value.wordings for value in values), strict=False):
        if len(set(wordings)) > 1 or not _is_sentence(wordings[0]):
            break
        count += 1
    return count


def _stands_apart(values: list[_Value], size: int) -> bool:
    """Whether the last few sentences of the values begin a line, or follow a short value."""
    for value in values:
        begins_line = f"\n{value.sentences[size - 1]}" in value.text
        if not begins_line and is_prose(" ".join(value.sentences[size:])):
            return False
    return True


def _is_sentence(wording: Wording) -> bool:
    return len(wording) >= 2 and count_plain(wording) >= 1


def _read(texts: list[str]) -> list[_Value]:
    wording_once = cache(wording_of)
    values = []
    characters = 0
    for text in texts:
        if characters > _READ_IN_ALL:
            break
        characters += len(text)
        sentences = sentences_of(text)
        values.append(_Value(text, sentences, [wording_once(one) for one in sentences]))
    return values


def _backwards(value: _Value) -> _Value:
    return _Value(value.text, value.sentences[::-1], value.wordings[::-1])


def _wording_at(text: str, edge: int) -> Wording:
    sentences = sentences_of(text[:_REACH] if edge == _FIRST else text[-_REACH:])
    return wording_of(sentences[edge]) if sentences else ()
