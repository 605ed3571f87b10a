"""The names of a template's variables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from wmo_core import RecordedAgent, UsageError, fill_prompt
from wmo_world.agents.templates import Slot, Template
from wmo_world.agents.words import DATE, TIME, count_plain, wording_of

# A longer label is a sentence, whose last words say the most.
_NAME_WORDS = 3
_NAME_LENGTH = 40
_LABEL_FILLER = re.compile(
    r"a|an|the|this|their|your|our|my|is|are|of|for|to|with|about|on|in|from|and|here|following"
    r"|you|it|they|he|she|who|that|which|there|below|\d+"
)
# Labels in running text: "Today is ", "(customer id ".
_SUBJECT = re.compile(r"(\w[\w ']*) is \Z")
_NOUN = re.compile(r"\b((?:[\w']+ )?(?:id|number|code|email|name|date|time)) #?\Z", re.IGNORECASE)
_KINDS = {
    "date": re.compile(DATE),
    "time": re.compile(TIME),
    "email": re.compile(r"[^\s@]+@[^\s@]+"),
    "number": re.compile(r"[-+]?\d[\d.,]*"),
    "id": re.compile(r"[A-Za-z_-]*\d[\w-]*", re.ASCII),
}


def names_of(template: Template) -> list[str]:
    """A name for each slot. Slots that always hold the same value share theirs."""
    equal_slots: dict[tuple[str, ...], list[Slot]] = {}
    for slot in template.slots:
        equal_slots.setdefault(tuple(slot.values), []).append(slot)
    taken = _literal_placeholders(template.fixed)
    names = {}
    for values, slots in equal_slots.items():
        names[values] = _unused(_name_for(slots), taken)
        taken.add(names[values])
    return [names[tuple(slot.values)] for slot in template.slots]


def placeholder(name: str) -> str:
    return "{{" + name + "}}"


def renamed(agent: RecordedAgent, names: Mapping[str, str]) -> RecordedAgent:
    """The agent with new names for its variables. Old names that it lacks are ignored."""
    new_names = {old: names.get(old, old) for old in agent.variables}
    counts = Counter(new_names.values())
    literals = _literal_placeholders(agent.fixed_parts)
    for old, new in new_names.items():
        if new == old:
            continue
        refusal = f'Cannot rename the variable "{old}" to "{new}"'
        if not re.fullmatch(r"\w+", new):
            raise UsageError(f"{refusal}: use only letters, digits and underscores.")
        if counts[new] > 1:
            raise UsageError(f"{refusal}: another variable has that name. Choose another.")
        if new in literals:
            raise UsageError(
                f"{refusal}: the prompt has {placeholder(new)} as plain text. Choose another name."
            )
    placeholders = {old: placeholder(new) for old, new in new_names.items()}
    template = fill_prompt(agent.template, placeholders)
    variables = {new_names[old]: value for old, value in agent.variables.items()}
    return agent.model_copy(update={"template": template, "variables": variables}, deep=True)


def _literal_placeholders(fixed: Sequence[str]) -> set[str]:
    """The names that the prompt itself has between double braces, which no variable may take."""
    return {name for part in fixed for name in re.findall(r"\{\{(\w+)\}\}", part)}


def _unused(name: str, taken: set[str]) -> str:
    """The name, or else the first of `name_2`, `name_3`… that is not taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _name_for(slots: list[Slot]) -> str:
    """A variable's first label, or else the kind of most of its values."""
    for slot in slots:
        if name := _as_name(slot.label or _running_label(slot.before)):
            return name
    kinds = Counter(_kind_of(value) for value in slots[0].sample if value)
    return kinds.most_common(1)[0][0] if kinds else "text"


def _running_label(before: str) -> str:
    ending = before[-2 * _NAME_LENGTH :]
    found = _SUBJECT.search(ending) or _NOUN.search(ending)
    return found[1] if found else ""


def _as_name(label: str) -> str:
    """The label's last words that mean something: "The user's planName" is `user_plan_name`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label.replace("'s", ""))
    kept: list[str] = []
    for word in reversed(re.findall(r"\w+", spaced.lower())):
        if not _LABEL_FILLER.fullmatch(word):
            kept.insert(0, word)
        elif kept:
            break
    name = "_".join(kept[-_NAME_WORDS:])
    return name if len(name) <= _NAME_LENGTH else ""


def _kind_of(value: str) -> str:
    if len(value) > 2 * _NAME_LENGTH:
        return "text"
    for kind, pattern in _KINDS.items():
        if pattern.fullmatch(value):
            return kind
    if value[0].isupper() and not count_plain(wording_of(value)):
        return "name"
    return "text"
