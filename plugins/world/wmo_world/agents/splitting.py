"""Whether prompts that fit one template are one agent's, and how they divide if they are not."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations

from wmo_world.agents.clustering import Groups, clusters, coarsest_split, groups_by, linked_groups
from wmo_world.agents.cues import announces_role
from wmo_world.agents.edges import splits_at_edges
from wmo_world.agents.seen import SeenPrompt
from wmo_world.agents.slot_contents import (
    MANY_TRACES,
    change_together,
    holds_a_choice_of_words,
    holds_data,
    holds_instructions,
    holds_many_roles,
    is_rule_word,
)
from wmo_world.agents.templates import FEW_WORDINGS, Slot, Template, wording_of_value
from wmo_world.agents.words import PHRASE_WORDS, SENTENCE_END, words_of

# Unrelated prompts may share fewer words than this: "You are a helpful assistant that".
_BOILERPLATE_WORDS = 8


def split(template: Template, prompts: Sequence[SeenPrompt]) -> Groups | None:
    """Two or more groups that no agent spans, or None if the prompts are one agent's.

    Each slot may suggest some splits. The coarsest wins, as a finer one may also cut along a
    variable.
    """
    if not template.slots:
        return None
    if _shares_too_little(template, prompts):
        return clusters(template, [prompt.text for prompt in prompts])
    splits: list[Groups] = []
    word_choices: list[Slot] = []
    for slot in template.slots:
        is_data = holds_data(slot, prompts)
        splits.append(_by_tools(slot, prompts, is_only_slot=len(template.slots) == 1))
        splits.extend(splits_at_edges(slot, is_data))
        if is_data:
            continue
        if holds_instructions(slot, prompts) or holds_many_roles(slot, template, prompts):
            splits.append(_by_wording(slot))
        elif holds_a_choice_of_words(slot):
            word_choices.append(slot)
    splits.extend(_by_words_that_change_together(word_choices))
    return coarsest_split(splits)


def _shares_too_little(template: Template, prompts: Sequence[SeenPrompt]) -> bool:
    """Whether the fixed text is no more than unrelated prompts have in common."""
    fixed_words = len(words_of(" ".join(template.fixed)))
    if fixed_words >= _BOILERPLATE_WORDS:
        return False
    prose_slots = [slot for slot in template.slots if slot.holds_prose]
    if not prose_slots:
        return fixed_words == 0
    if fixed_words < PHRASE_WORDS:
        return True
    # A short prompt may still be one agent's if its prose is data, or begins its own line.
    return not all(holds_data(slot, prompts) or slot.before.endswith("\n") for slot in prose_slots)


def _by_wording(slot: Slot) -> Groups:
    """Prompts by how the slot's value opens, or else by its whole wording."""
    if len(slot.wordings) == 1:
        # "Always" and "Never" have the same wording, since a capital makes each look like a name.
        return groups_by(value if is_rule_word(value) else None for value in slot.values)
    wordings = {value: wording_of_value(value) for value in set(slot.values)}
    by_opening = groups_by(wordings[value][:PHRASE_WORDS] for value in slot.values)
    if len(by_opening) > 1:
        return by_opening
    return groups_by(wordings[value] for value in slot.values)


def _by_words_that_change_together(slots: list[Slot]) -> list[Groups]:
    """The splits by neighbouring words of a reworded sentence: "be [brief] and [formal]"."""
    splits = []
    for slot, other in permutations(slots, 2):
        in_one_sentence = slot.after is other.before and not SENTENCE_END.search(slot.after)
        if in_one_sentence and change_together(slot, other):
            splits.append(groups_by(slot.values))
    return splits


def _by_tools(slot: Slot, prompts: Sequence[SeenPrompt], *, is_only_slot: bool) -> Groups:
    """Prompts by the slot's value, where values have no tool in common.

    "You are a [billing] agent" and "You are a [travel] agent" are two if their tools differ.
    """
    tools: dict[str, set[str]] = defaultdict(set)
    traces: Counter[str] = Counter()
    for value, prompt in zip(slot.values, prompts, strict=True):
        tools[value] |= prompt.tools
        traces[value] += prompt.traces
    names_the_role = announces_role(slot.before) and (is_only_slot or slot.holds_plain_words)
    if not names_the_role and not _tools_are_evidence(slot, tools, traces):
        return []
    values = list(tools)
    group_of: dict[str, int] = {}
    for group, indexes in enumerate(linked_groups(tools.values())):
        for index in indexes:
            group_of[values[index]] = group
    return groups_by(group_of[value] for value in slot.values)


def _tools_are_evidence(
    slot: Slot, tools: Mapping[str, set[str]], traces: Mapping[str, int]
) -> bool:
    """Whether each value's tools say whose it is. A few chats with one agent may well differ."""
    if not all(tools.values()):
        return False
    has_digits = any(character.isdigit() for character in slot.sample[0])
    if min(traces.values()) >= MANY_TRACES and not has_digits:
        return True
    return not slot.label and len(tools) <= FEW_WORDINGS and slot.holds_plain_words
