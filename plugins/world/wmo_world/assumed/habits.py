"""Learn what writes leave behind, from the records and lists that any trace has seen."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wmo_world.calls import words
from wmo_world.dependencies import Dependencies
from wmo_world.records import Record, known_records, lists_in, records_in, subject_of, unwrapped
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import creates

State = tuple[str, Any]  # a field, and its value

_STEM = 5
_LONGEST_STATE = 30


@dataclass
class Habits:
    """`states` holds the fields that each tool gives a fixed value, in the record that it names.

    `items` holds an example of an item for each list that a read shows, by the list's field.
    """

    states: dict[str, Record] = field(default_factory=dict)
    items: dict[tuple[str, str], Any] = field(default_factory=dict)


def learn_habits(episodes: Sequence[TraceCalls], dependencies: Dependencies) -> Habits:
    habits = Habits()
    holders: dict[State, set[str]] = defaultdict(set)
    written: dict[str, list[tuple[str, Record]]] = defaultdict(list)
    for _, calls in episodes:
        for place, call in enumerate(calls):
            if not call.is_reliable or call.failed:
                continue
            if not dependencies.writes(call):
                for name, record in records_in(call.value):
                    for state in _states_of(record):
                        holders[state].add(name)
                for name, items in lists_in(unwrapped(call.value)):
                    if items:
                        habits.items.setdefault((call.tool, name), items[0])
            elif subject := subject_of(call):
                written[call.tool].append((subject, known_records(calls[:place]).get(subject, {})))
    for tool, effect in dependencies.effects.items():
        if effect == "write" and not creates(tool):
            habits.states[tool] = _states_left_by(tool, written[tool], holders)
    return habits


def _states_left_by(
    tool: str, written: Sequence[tuple[str, Record]], holders: Mapping[State, set[str]]
) -> Record:
    """`written` pairs each record that the tool wrote to with how it stood just before.

    A state of the tool's doing was never seen just before it. It is named after the tool, as
    "renewed" is after renew_loan, or else is seen mostly in the records that the tool wrote to.
    """
    subjects = {subject for subject, _ in written}
    before = {state for _, record in written for state in _states_of(record)}
    fields = {name for name, _ in before}
    votes: Counter[State] = Counter()
    for (name, value), records in holders.items():
        ours = len(records & subjects)
        if (name, value) in before:
            continue
        if _is_named_after(tool, value):
            votes[name, value] = ours + len(subjects) + 1
        elif name in fields and ours >= 2 and 2 * ours > len(records):
            votes[name, value] = ours
    return dict(state for state, _ in reversed(votes.most_common()))


def _is_named_after(tool: str, value: Any) -> bool:
    verb, text = "".join(words(tool)[:1])[:_STEM], str(value).lower()
    return len(verb) > 2 and text.startswith(verb) and text.endswith(("ed", "n"))


def _states_of(record: Record) -> list[State]:
    """The fields that could be a state: a flag, or a word or two."""
    return [(name, value) for name, value in record.items() if _could_be_a_state(value)]


def _could_be_a_state(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, bool)
    return len(value) < _LONGEST_STATE and not any(map(str.isdigit, value))
