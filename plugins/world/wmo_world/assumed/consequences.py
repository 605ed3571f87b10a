"""What a read shows after a write that no trace followed with that read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from wmo_world.calls import Call, equal, leaves, words
from wmo_world.effects import creates, nouns_in, removes
from wmo_world.reach import Reach
from wmo_world.records import Record, id_of, known_records, records_in
from wmo_world.rules.guards import shape_of
from wmo_world.sampling import Episode

_STEM = 5


@dataclass
class Consequences:
    """`sets` holds the fields that each tool gives a fixed value, in the record that it names.

    `items` holds an example of an item for each list that a read shows, by the list's field.
    """

    sets: dict[str, Record] = field(default_factory=dict)
    items: dict[tuple[str, str], Any] = field(default_factory=dict)

    def after(self, write: Call, read: Call, before: Any) -> Any:
        """The read's value once the write has been made. It is `before` if nothing shows."""
        value, subject = deepcopy(before), subject_of(write)
        if removes(write.tool) and write.tool not in self.sets:
            return _without(value, subject)
        records = [record for name, record in records_in(value) if name in _concerned(write)]
        if isinstance(value, dict) and id_of(value) is None and _is_about(read, write):
            records.append(value)
        for record in records:
            record.update(self._new_fields(write, record))
        for name, items in _lists_in(value):
            self._add_to(items, name, write, read)
            items[:] = [item for item in items if not _no_longer_fits(item, read, subject)]
        return value

    def _new_fields(self, write: Call, record: Record) -> Record:
        reply = write.value if isinstance(write.value, dict) else {}
        name = id_of(record)
        if shown := dict(records_in(write.value)).get(name or ""):
            return {key: shown[key] for key in record if key in shown} | self._set_in(
                record, write, shown
            )
        if name not in (None, subject_of(write)):
            return {}
        fields = {}
        if id_of(reply) is None:  # else the reply is a record of its own, such as a refund
            told = {} if creates(write.tool) else write.action.arguments
            for key, value in (told | reply).items():
                key = key.removeprefix("new_")
                is_an_envelope = key in reply and value in ("ok", "success", "done")
                if key in record and type(value) is type(record[key]) and not is_an_envelope:
                    fields[key] = value
        return fields | self._set_in(record, write, {})

    def _set_in(self, record: Record, write: Call, shown: Record) -> Record:
        is_the_subject = id_of(record) in (None, subject_of(write))
        fixed = self.sets.get(write.tool, {}) if is_the_subject else {}
        return {key: value for key, value in fixed.items() if key in record and key not in shown}

    def _add_to(self, items: list[Any], name: str, write: Call, read: Call) -> None:
        """Add what the write made, if this list holds such things and belongs to its owner."""
        if not _is_about(read, write):
            return
        example = items[0] if items else self.items.get((read.tool, name))
        new = _item_like(example, name or read.tool, write)
        if new is None or new in items or (id_of(new) and id_of(new) in map(id_of, items)):
            return
        items.append(new)


def learn_consequences(episodes: Sequence[Episode], reach: Reach) -> Consequences:
    found = Consequences()
    sightings: dict[str, list[Record]] = defaultdict(list)
    for _, calls in episodes:
        for call in calls:
            if call.whole and not call.failed and not reach.writes(call):
                for name, record in records_in(call.value):
                    sightings[name].append(record)
                for name, items in _lists_in(call.value):
                    if items:
                        found.items.setdefault((call.tool, name), items[0])
    written: dict[str, list[tuple[str, Record]]] = defaultdict(list)
    for _, calls in episodes:
        for place, call in enumerate(calls):
            if call.whole and reach.writes(call) and (subject := subject_of(call)):
                written[call.tool].append((subject, known_records(calls[:place]).get(subject, {})))
    for tool, effect in reach.effects.items():
        if effect == "write" and (fields := _fixed_values(tool, written[tool], sightings)):
            found.sets[tool] = fields
    return found


def subject_of(write: Call) -> str | None:
    """The record that a write is about: the first that it names."""
    first = next(iter(write.action.arguments.values()), None)
    is_a_word = isinstance(first, str) and " " not in first
    return next(iter(write.names), first if is_a_word else None)


def lists_what_it_makes(read: Call, write: Call) -> bool:
    """As list_pets does for add_pet, where both are about the same owner."""
    return _share_a_noun(read.tool, write.tool) and _is_about(read, write)


def _share_a_noun(one: str, other: str) -> bool:
    return not set(nouns_in(one)).isdisjoint(nouns_in(other))


def _fixed_values(
    tool: str, written: Sequence[tuple[str, Record]], sightings: Mapping[str, Sequence[Record]]
) -> Record:
    """The states that records are seen in because of this tool, whichever trace shows them.

    Such a state is named after the tool, as "refunded" is after refund_order. Or else it is seen
    in records that the tool wrote to and seldom in others, and never just before the write.
    """
    subjects = {subject for subject, _ in written}
    holders: dict[tuple[str, Any], set[str]] = defaultdict(set)
    for name, records in sightings.items():
        for key, value in {pair for record in records for pair in _states(record)}:
            holders[key, value].add(name)
    before = {pair for _, record in written for pair in _states(record)}
    changed_fields = {key for key, _ in before}
    verb = "".join(words(tool)[:1])[:_STEM]
    votes: Counter[tuple[str, Any]] = Counter()
    for (key, value), names in holders.items():
        ours = len(names & subjects)
        is_named = (
            len(verb) > 2
            and str(value).lower().startswith(verb)
            and str(value).endswith(("ed", "n"))
        )
        if (key, value) not in before and is_named:
            votes[key, value] = ours + len(subjects) + 1
        elif (
            (key, value) not in before
            and key in changed_fields
            and ours >= 2
            and 2 * ours > len(names)
        ):
            votes[key, value] = ours
    return {key: value for (key, value), _ in reversed(votes.most_common())}


def _states(record: Record) -> list[tuple[str, Any]]:
    """The fields that could be a state: a flag, or a word or two."""
    return [
        (key, value)
        for key, value in record.items()
        if isinstance(value, bool)
        or (isinstance(value, str) and len(value) < 30 and not any(map(str.isdigit, value)))
    ]


def _concerned(write: Call) -> set[str]:
    return {subject_of(write) or "", *(name for name, _ in records_in(write.value))}


def _is_about(read: Call, write: Call) -> bool:
    """Whether the write or its reply holds each of the read's arguments."""
    held = {*write.values, *(str(value) for _, value in leaves(write.value))}
    return all(str(value) in held for _, value in leaves(read.action.arguments))


def _item_like(example: Any, name: str, write: Call) -> Any:
    """What the write made, in the form of the list's items, or None if it is no such thing."""
    reply = write.value if isinstance(write.value, dict) else {}
    made = next((record for _, record in records_in(reply)), reply)
    fields = write.action.arguments | made
    is_new = id_of(made) is not None and id_of(made) not in write.values
    is_named_for_it = creates(write.tool) and _share_a_noun(name, write.tool)
    if isinstance(example, dict):
        if is_new and id_of(example) and shape_of(id_of(example))[:2] == shape_of(id_of(made))[:2]:
            fields = {next(iter(example)): id_of(made)} | fields
        if len(example.keys() & fields.keys()) * 3 >= 2 * len(example) and (
            is_new or is_named_for_it
        ):
            return {key: fields.get(key) for key in example}
        return None
    texts = [v for v in write.action.arguments.values() if isinstance(v, str) and " " in v]
    if example is None and is_named_for_it:
        return made if is_new else next(iter(texts), None)
    if isinstance(example, str) and is_named_for_it:
        if " " in example:
            return next(iter(texts), None)
        made_name = id_of(made) if is_new else subject_of(write)
        return made_name if made_name and shape_of(made_name) == shape_of(example) else None
    return None


def _no_longer_fits(item: Any, read: Call, subject: str | None) -> bool:
    """Whether the write has taken its record out of what the read filters by."""
    if id_of(item) is None or id_of(item) != subject:
        return False
    wanted = read.action.arguments.items()
    return any(key in item and not equal(item[key], value) for key, value in wanted)


def _lists_in(value: Any) -> list[tuple[str, list[Any]]]:
    """The value itself if it is a list, or else its fields that are, each with its name."""
    if isinstance(value, list):
        return [("", value)]
    fields = value.items() if isinstance(value, dict) else ()
    return [(name, items) for name, items in fields if isinstance(items, list)]


def _without(value: Any, subject: str | None) -> Any:
    for _, items in _lists_in(value) if subject else ():
        items[:] = [item for item in items if subject not in (id_of(item), str(item))]
    return value
