"""Whether prompts that fit one template are one agent's, and how they divide if they are not."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from wmo_world.agents.clustering import Groups, clusters, groups_by, linked_groups
from wmo_world.agents.cues import (
    RULE_WORDS,
    announces_data,
    announces_instructions,
    announces_role,
    gives_order,
    label_opening,
)
from wmo_world.agents.edges import splits_at_edges
from wmo_world.agents.seen import SeenPrompt
from wmo_world.agents.templates import Slot, Template
from wmo_world.agents.words import (
    PHRASE_WORDS,
    SENTENCE_END,
    Wording,
    count_plain,
    is_prose,
    wording_of,
    words_of,
)

# More wordings than this in one slot are data, and no versions of a prompt.
_FEW_WORDINGS = 6
# So many paragraphs that each recur may still be roles under one header.
_MOST_ROLES = 50
# What so many traces have is no accident of one conversation.
_MANY_TRACES = 5
# A labelled value of up to so many words, such as "Channel: chat on the web", is no sentence.
_VALUE_WORDS = 4
# Unrelated prompts may share fewer words than this: "You are a helpful assistant that".
_BOILERPLATE_WORDS = 8
# So many characters of a value tell its wording from others.
_WORDING_REACH = 1000
# So many characters tell one paragraph from another.
_OPENING_LENGTH = 80


def split(template: Template, prompts: Sequence[SeenPrompt]) -> Groups | None:
    """Two or more groups that no agent spans, or None if the prompts are one agent's."""
    if not template.slots:
        return None
    if _shares_too_little(template, prompts):
        return clusters(template, [prompt.text for prompt in prompts])
    splits: list[Groups] = []
    choices: list[Slot] = []
    for slot in template.slots:
        holds_data = _holds_data(slot, prompts)
        splits.append(_by_tools(slot, prompts, only_slot=len(template.slots) == 1))
        splits.extend(splits_at_edges(slot, holds_data))
        if holds_data:
            continue
        if _holds_instructions(slot, prompts) or _holds_many_roles(slot, template, prompts):
            splits.append(_by_wording(slot))
        elif _is_choice_of_words(slot):
            choices.append(slot)
    splits.extend(_by_words_that_change_together(choices))
    # The coarsest goes first, as a finer one may also cut along a variable.
    return min((groups for groups in splits if len(groups) > 1), key=len, default=None)


def _shares_too_little(template: Template, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the fixed text is no more than unrelated prompts have in common."""
    words = len(words_of(" ".join(template.fixed)))
    if words >= _BOILERPLATE_WORDS:
        return False
    prose = [slot for slot in template.slots if slot.holds_prose]
    if not prose:
        return words == 0
    if words < PHRASE_WORDS:
        return True
    return not all(_holds_data(slot, prompts) or slot.before.endswith("\n") for slot in prose)


def _holds_data(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot has a label, and the label or the values show that it is for data."""
    if not slot.label or announces_instructions(slot.label):
        return False
    interrupts_text = re.match(r" ?\w", slot.after) and len(_wordings(slot)) <= _FEW_WORDINGS
    if interrupts_text and not _count_one_offs(slot, prompts):
        return False
    if announces_data(slot.label):
        return True
    if _mostly_orders(slot):
        return False
    on_same_line = not slot.before.endswith("\n")
    first_lines = [SENTENCE_END.split(value, maxsplit=1)[0] for value in slot.sample]
    if on_same_line and all(len(words_of(line)) <= _VALUE_WORDS for line in first_lines):
        return True
    return _count_one_offs(slot, prompts) >= 2 or len(_wordings(slot)) > _FEW_WORDINGS


def _holds_instructions(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot's values are versions of the instructions, or roles."""
    wordings = _wordings(slot)
    if slot.holds_prose and announces_role(slot.before):
        return True
    if slot.holds_prose and not slot.label and _mostly_orders(slot):
        return True
    if len(wordings) > _FEW_WORDINGS:
        return False
    if any(value.strip().lower() in RULE_WORDS for value in slot.sample):
        return True
    if _is_default_or_free_text(slot, prompts):
        return False
    sizes = [count_plain(wording) for wording in wordings]
    is_added = () in wordings and max(sizes) > 0
    is_reworded = min(sizes) >= 2 and all(value.islower() for value in slot.sample)
    return slot.holds_prose or is_added or is_reworded


def _holds_many_roles(slot: Slot, template: Template, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the slot holds paragraphs that each recur, and are no mixes and no one user's."""
    if len(slot.sample) > _MOST_ROLES or not all(map(is_prose, slot.sample)):
        return False
    if _count_one_offs(slot, prompts):
        return False
    # Mixes of the same documents open alike.
    openings = {value[:_OPENING_LENGTH] for value in slot.sample}
    if len(openings) < len(slot.sample):
        return False
    groups = groups_by(slot.values)
    return not any(groups_by(one.values) == groups for one in template.slots if one is not slot)


def _is_default_or_free_text(slot: Slot, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether one wording recurs, and three or more others are each one conversation's."""
    one_offs = _count_one_offs(slot, prompts)
    return one_offs >= 3 and len(_wordings(slot)) == one_offs + 1


def _is_choice_of_words(slot: Slot) -> bool:
    """Whether the slot holds one of a few plain words, in the middle of a sentence."""
    if slot.label or len(slot.sample) > _FEW_WORDINGS:
        return False
    return all(count_plain(wording) for wording in _wordings(slot))


def _by_wording(slot: Slot) -> Groups:
    """Prompts by the slot's wording. Those that differ in one word of a rule go by that word."""
    if len(_wordings(slot)) == 1:
        return groups_by(value.strip().lower() in RULE_WORDS and value for value in slot.values)
    wordings = {value: _wording(value) for value in set(slot.values)}
    openings = groups_by(wordings[value][:PHRASE_WORDS] for value in slot.values)
    if len(openings) > 1:
        return openings
    return groups_by(wordings[value] for value in slot.values)


def _by_words_that_change_together(slots: list[Slot]) -> list[Groups]:
    """The splits by neighbouring words of a reworded sentence: "be [brief] and [formal]"."""
    splits = []
    for slot in slots:
        for other in slots:
            in_one_sentence = slot.after is other.before and not SENTENCE_END.search(slot.after)
            if slot is other or not in_one_sentence:
                continue
            if groups_by(slot.values) == groups_by(other.values):
                splits.append(groups_by(slot.values))
    return splits


def _by_tools(slot: Slot, prompts: Sequence[SeenPrompt], only_slot: bool) -> Groups:
    """Prompts by the slot's value, where values have no tool in common."""
    tools: dict[str, set[str]] = defaultdict(set)
    traces: Counter[str] = Counter()
    for value, prompt in zip(slot.values, prompts, strict=True):
        tools[value] |= prompt.tools
        traces[value] += prompt.traces
    are_words = all(count_plain(wording) for wording in _wordings(slot))
    is_role = announces_role(slot.before) and (are_words or only_slot)
    if not is_role:
        # A few conversations of one agent may well call different tools.
        well_seen = min(traces.values()) >= _MANY_TRACES and not _has_digits(slot)
        is_wording = are_words and not slot.label and len(tools) <= _FEW_WORDINGS
        if not all(tools.values()) or not (well_seen or is_wording):
            return []
    values = list(tools)
    group_of: dict[str, int] = {}
    for number, places in enumerate(linked_groups(tools.values())):
        group_of.update((values[place], number) for place in places)
    return groups_by(group_of[value] for value in slot.values)


def _has_digits(slot: Slot) -> bool:
    return any(character.isdigit() for character in slot.sample[0])


def _mostly_orders(slot: Slot) -> bool:
    values = [value for value in slot.sample if value.strip()]
    orders = 0
    for value in values:
        unlabelled = value.lstrip().removeprefix(f"{label_opening(value)}:")
        orders += gives_order(unlabelled)
    return 2 * orders > len(values)


def _count_one_offs(slot: Slot, prompts: Sequence[SeenPrompt]) -> int:
    """How many values only one prompt has, and that prompt only a few traces."""
    counts = Counter(slot.values)
    return sum(
        counts[value] == 1 and prompt.traces < _MANY_TRACES
        for value, prompt in zip(slot.values, prompts, strict=True)
    )


def _wordings(slot: Slot) -> set[Wording]:
    """The slot's wordings, or as many as show that they are more than a few."""
    wordings: set[Wording] = set()
    for value in slot.sample:
        wordings.add(_wording(value))
        if len(wordings) > _FEW_WORDINGS:
            break
    return wordings


def _wording(value: str) -> Wording:
    if len(value) > 2 * _WORDING_REACH:
        value = f"{value[:_WORDING_REACH]} {value[-_WORDING_REACH:]}"
    return wording_of(value)
