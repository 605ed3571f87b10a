"""What a slot holds: data, which makes it a variable, or instructions, which differ by agent."""

import re
from collections import Counter
from collections.abc import Sequence

from wmo_world.agents.clustering import groups_by
from wmo_world.agents.cues import (
    RULE_WORDS,
    announces_data,
    announces_instructions,
    announces_role,
    is_imperative,
    label_opening,
)
from wmo_world.agents.seen import SeenPrompt
from wmo_world.agents.templates import FEW_WORDINGS, Slot, Template
from wmo_world.agents.words import SENTENCE_END, count_plain, is_prose, words_of

# What so many traces have is no accident of one conversation.
MANY_TRACES = 5
# So many paragraphs that each recur may still be roles under one header.
_MOST_ROLES = 50
# A labelled value of up to so many words, such as "Channel: chat on the web", is no sentence.
_VALUE_WORDS = 4
# So many characters tell one paragraph from another.
_OPENING_LENGTH = 80


def holds_data(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot has a label, and the label or the values show that it is for data."""
    if not slot.label or announces_instructions(slot.label):
        return False
    if _is_an_edit_of_a_section(slot, prompts):
        return False
    if announces_data(slot.label):
        return True
    if _is_mostly_imperative(slot):
        return False
    if _holds_short_values_inline(slot):
        return True
    return _count_one_offs(slot, prompts) >= 2 or not slot.has_few_wordings


def holds_instructions(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot's values are versions of the instructions, or roles."""
    if slot.holds_prose and announces_role(slot.before):
        return True
    if slot.holds_prose and not slot.label and _is_mostly_imperative(slot):
        return True
    if not slot.has_few_wordings:
        return False
    if any(map(is_rule_word, slot.sample)):
        return True
    if _is_default_or_free_text(slot, prompts):
        return False
    plain_words = [count_plain(wording) for wording in slot.wordings]
    is_added_to_some = () in slot.wordings and max(plain_words) > 0
    is_reworded = min(plain_words) >= 2 and all(value.islower() for value in slot.sample)
    return slot.holds_prose or is_added_to_some or is_reworded


def holds_many_roles(slot: Slot, template: Template, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot holds paragraphs that each recur, and are not documents or one user's."""
    if len(slot.sample) > _MOST_ROLES or not all(map(is_prose, slot.sample)):
        return False
    if _count_one_offs(slot, prompts):
        return False
    # Different selections from the same documents often open alike.
    openings = {value[:_OPENING_LENGTH] for value in slot.sample}
    if len(openings) < len(slot.sample):
        return False
    # A paragraph that always comes with the same value elsewhere, such as an id, is one user's.
    other_slots = [other for other in template.slots if other is not slot]
    return not any(change_together(slot, other) for other in other_slots)


def holds_a_choice_of_words(slot: Slot) -> bool:
    """Whether the slot holds one of a few plain words, in the middle of a sentence."""
    return not slot.label and len(slot.sample) <= FEW_WORDINGS and slot.holds_plain_words


def change_together(slot: Slot, other: Slot) -> bool:
    """Whether each value of the one slot always comes with the same value of the other."""
    return groups_by(slot.values) == groups_by(other.values)


def is_rule_word(value: str) -> bool:
    return value.strip().lower() in RULE_WORDS


def _is_an_edit_of_a_section(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether a few recurring values run on into fixed text, as a sentence added to it does."""
    runs_on = re.match(r" ?\w", slot.after) is not None
    return runs_on and slot.has_few_wordings and not _count_one_offs(slot, prompts)


def _holds_short_values_inline(slot: Slot) -> bool:
    """Whether each value is a few words on its label's own line, as in "Plan: free trial"."""
    if slot.before.endswith("\n"):
        return False
    first_lines = [SENTENCE_END.split(value, maxsplit=1)[0] for value in slot.sample]
    return all(len(words_of(line)) <= _VALUE_WORDS for line in first_lines)


def _is_default_or_free_text(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether one wording recurs, and three or more others are each one conversation's."""
    one_offs = _count_one_offs(slot, prompts)
    return one_offs >= 3 and len(slot.wordings) == one_offs + 1


def _is_mostly_imperative(slot: Slot) -> bool:
    values = [value for value in slot.sample if value.strip()]
    unlabelled = [value.lstrip().removeprefix(f"{label_opening(value)}:") for value in values]
    imperative = [value for value in unlabelled if is_imperative(value)]
    return len(imperative) > len(values) / 2


def _count_one_offs(slot: Slot, prompts: Sequence[SeenPrompt]) -> int:
    """How many values only one prompt has, and that prompt only a few traces."""
    counts = Counter(slot.values)
    one_offs = 0
    for value, prompt in zip(slot.values, prompts, strict=True):
        if counts[value] == 1 and prompt.traces < MANY_TRACES:
            one_offs += 1
    return one_offs
