"""Instructions that only some prompts have, right next to a variable.

No fixed text parts them from the variable, so they show as a sentence that many of a slot's
values begin or end with. A retrieved document recurs too, but in changing places.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from wmo_world.agents.clustering import Groups, groups_by
from wmo_world.agents.cues import is_imperative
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
_LONGEST_SENTENCE = 1500
# Of very long values fewer are read: so many characters in all.
_READ_IN_ALL = 3_000_000


@dataclass(frozen=True)
class _Sentences:
    """A slot's value, with its sentences in order from one edge `inwards`.

    From its end, "Likes tea. Be brief." has "Be brief." and then "Likes tea." `wordings` are those
    of the sentences, in the same order.
    """

    text: str
    inwards: list[str]
    wordings: list[Wording]


@dataclass(frozen=True)
class _Passage:
    """The sentences, `length` of them, that some `values` have in common at their edge."""

    values: list[_Sentences]
    length: int

    def is_the_whole_value(self) -> bool:
        return all(len(value.inwards) == self.length for value in self.values)

    def gives_an_order(self) -> bool:
        """Whether its outermost or its innermost sentence is an imperative."""
        sentences = self.values[0].inwards[: self.length]
        return is_imperative(sentences[0]) or is_imperative(sentences[-1])

    def is_set_off(self) -> bool:
        """Whether, at the end of each value, it begins a line or follows only a few words."""
        for value in self.values:
            innermost = value.inwards[self.length - 1]
            rest = " ".join(value.inwards[self.length :])
            if f"\n{innermost}" not in value.text and is_prose(rest):
                return False
        return True


def splits_at_edges(slot: Slot, holds_data: bool) -> list[Groups]:
    """The ways in which instructions at the slot's edges divide its prompts."""
    if not any(len(sentences_of(value[:_LONGEST_SENTENCE])) > 1 for value in slot.sample):
        return []
    is_enclosed = slot.after.lstrip(".\n ").startswith(("</", '"', "}", "]", "```"))
    if holds_data and is_enclosed:
        return []
    values = _parsed(slot.sample)
    splits = [_split(slot, [_from_the_end(value) for value in values], _LAST, holds_data)]
    if not holds_data:
        splits.append(_split(slot, values, _FIRST, holds_data))
    return splits


def _split(slot: Slot, values: list[_Sentences], edge: int, holds_data: bool) -> Groups:
    """The slot's prompts by the instruction at this edge. Those with none are one group."""
    instructions = _instructions(values, holds_data)
    if not instructions:
        return []
    keys = {}
    for text in set(slot.values):
        wording = _wording_at(text, edge)
        keys[text] = wording if wording in instructions else None
    return groups_by(keys[text] for text in slot.values)


def _instructions(values: list[_Sentences], holds_data: bool) -> set[Wording]:
    """The sentences at the values' edge that are instructions.

    In the prompt "Notes: {notes}", say that two values are "Ana likes tea. Never offer refunds."
    and "Bo has moved. Never offer refunds." Then "Never offer refunds." is an instruction.
    """
    recurring = _by_recurring_edge(values)
    seen_inside: set[Wording] = set()
    for value in values:
        seen_inside.update(value.wordings[1:])
    # Sentences that stand now at the edge and now inside are retrieved documents.
    has_documents = not seen_inside.isdisjoint(recurring)
    are_few = len(recurring) <= (_MOST_VERSIONS if holds_data else _MOST_ROLES)

    def is_an_instruction(passage: _Passage) -> bool:
        if passage.is_the_whole_value():
            return False
        may_be_part_of_the_data = holds_data and not passage.is_set_off()
        if may_be_part_of_the_data:  # such as the last sentence of a note
            return are_few and passage.gives_an_order()
        if passage.gives_an_order():
            return True
        # A statement, such as "Refunds take a week.", could as well be a document.
        return are_few and not has_documents

    instructions = set()
    for wording, sharing in recurring.items():
        passage = _Passage(sharing, _count_shared_sentences(sharing))
        if wording not in seen_inside and is_an_instruction(passage):
            instructions.add(wording)
    return instructions


def _by_recurring_edge(values: list[_Sentences]) -> dict[Wording, list[_Sentences]]:
    """The values that have each recurring sentence at their edge."""
    by_edge: dict[Wording, list[_Sentences]] = defaultdict(list)
    for value in values:
        if value.wordings and _is_sentence(value.wordings[0]):
            by_edge[value.wordings[0]].append(value)
    least = max(2, _LEAST_SHARE * len(values))
    return {wording: found for wording, found in by_edge.items() if len(found) >= least}


def _count_shared_sentences(values: list[_Sentences]) -> int:
    """How many sentences in a row, from the edge, all the values have in common."""
    count = 0
    for wordings in zip(*(value.wordings for value in values), strict=False):
        if len(set(wordings)) > 1 or not _is_sentence(wordings[0]):
            break
        count += 1
    return count


def _is_sentence(wording: Wording) -> bool:
    return len(wording) >= 2 and count_plain(wording) >= 1


def _parsed(texts: list[str]) -> list[_Sentences]:
    wording_once = cache(wording_of)
    values = []
    characters = 0
    for text in texts:
        if characters > _READ_IN_ALL:
            break
        characters += len(text)
        sentences = sentences_of(text)
        values.append(_Sentences(text, sentences, [wording_once(one) for one in sentences]))
    return values


def _from_the_end(value: _Sentences) -> _Sentences:
    return _Sentences(value.text, value.inwards[::-1], value.wordings[::-1])


def _wording_at(text: str, edge: int) -> Wording:
    sentences = sentences_of(
        text[:_LONGEST_SENTENCE] if edge == _FIRST else text[-_LONGEST_SENTENCE:]
    )
    return wording_of(sentences[edge]) if sentences else ()
