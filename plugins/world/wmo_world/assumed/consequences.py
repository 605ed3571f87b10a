"""What a read's JSON shows after a write that no trace followed with that read."""

from copy import deepcopy
from typing import Any

from wmo_world.assumed.answer import guessed_in
from wmo_world.assumed.write_patterns import WritePatterns
from wmo_world.calls import Call, equal, leaves
from wmo_world.records import (
    Record,
    are_of_a_kind,
    id_of,
    lists_in,
    records_in,
    subject_of,
    unwrapped,
)
from wmo_world.rules.facts import shape_of
from wmo_world.tool_names import creates, nouns_in, removes
from wmo_world.volatile import TIME

_MERE_SUCCESS = ("ok", "success", "done")


def value_after(write: Call, read: Call, before: Any, patterns: WritePatterns) -> Any:
    """The read's value once the write has been made. It equals `before` if nothing shows."""
    after = deepcopy(before)
    payload = unwrapped(after)
    _update_records(payload, write, read, patterns.states.get(write.tool, {}))
    for name, items in lists_in(payload):
        _update_list(name, items, write, read, patterns)
    return after


def _update_records(payload: Any, write: Call, read: Call, states: Record) -> None:
    """Give the written record its new fields and `states`, and any record what the reply shows."""
    records = [record for _, record in records_in(payload)]
    if isinstance(payload, dict) and id_of(payload) is None:
        records.append(payload)
    for record in records:
        if _is_the_subject(record, write, read):
            record.update(_fields_given(write, record))
            record.update({name: state for name, state in states.items() if name in record})
        record.update(_fields_returned(write, record))


def _update_list(
    name: str, items: list[Any], write: Call, read: Call, patterns: WritePatterns
) -> None:
    """Take out of the list what the write removed, and put in what it made."""
    # A tool that leaves a state, such as "cancelled", does not remove its record.
    if removes(write.tool) and not patterns.states.get(write.tool):
        items[:] = [item for item in items if not _is_the_subject(item, write, read)]
    items[:] = [item for item in items if not _no_longer_fits(item, write, read)]
    if not _is_about(read, write):
        return
    example = items[0] if items else patterns.items.get((read.tool, name))
    new = _item_made(write, name or read.tool, example)
    if new is not None and _name_of(new) not in map(_name_of, items):
        items.append(new)


def lists_what_it_makes(read: Call, write: Call, value: Any) -> bool:
    """Whether the read lists what the write makes, as list_pets does for add_pet of one owner."""
    is_a_list = isinstance(unwrapped(value), list)
    return is_a_list and _share_a_noun(read.tool, write.tool) and _is_about(read, write)


def _is_the_subject(item: Any, write: Call, read: Call) -> bool:
    """Whether this is the record that the write names.

    A plain number may be the id of a room and of a member too, so its kind must agree as well.
    """
    subject = subject_of(write)
    if isinstance(item, dict) and id_of(item) is None:
        return _is_about(read, write)
    if subject is None or _name_of(item) != subject:
        return False
    field = write.names.get(subject, "")
    kind = field if nouns_in(field) else f"{field} {write.tool}"  # "id" does not say of what
    return not subject.isdigit() or _share_a_noun(kind, read.tool)


def _fields_given(write: Call, record: Record) -> Record:
    """The record's fields that the arguments give anew, or a reply that is no record itself."""
    reply = unwrapped(write.value)
    if id_of(reply) is not None:
        return {}
    given = {} if creates(write.tool) else dict(write.action.arguments)
    if isinstance(reply, dict):
        given |= {name: value for name, value in reply.items() if value not in _MERE_SUCCESS}
    renamed = {name.removeprefix("new_"): value for name, value in given.items()}
    return {
        name: value
        for name, value in renamed.items()
        if name in record and type(value) is type(record[name])
    }


def _fields_returned(write: Call, record: Record) -> Record:
    """The record's fields as the reply shows them. What is known is not given up for a guess."""
    guessed = {name.rpartition(".")[2] for name in guessed_in(write.observation)}

    def is_better(field: str, value: Any) -> bool:
        return field not in guessed or record[field] is None or bool(TIME.match(str(value)))

    for name, returned in records_in(write.value):
        if name == id_of(record) and are_of_a_kind(record, returned):
            shared = {field: value for field, value in returned.items() if field in record}
            return {field: value for field, value in shared.items() if is_better(field, value)}
    return {}


def _item_made(write: Call, list_name: str, example: Any) -> Any:
    """What the write made, in the form of the list's items, or None if it is no such thing.

    `example` is one of those items: a record, a text or an id. It is None if none was ever seen.
    """
    returned = next((record for _, record in records_in(write.value)), {})
    is_new = _is_newly_made(returned, write)
    belongs_here = creates(write.tool) and _share_a_noun(list_name, write.tool)
    if isinstance(example, dict):
        return _record_like(example, returned, write) if is_new or belongs_here else None
    if not belongs_here:
        return None
    if example is None and is_new:
        return returned
    if example is None or " " in str(example):
        return _first_free_text(write)
    name = id_of(returned) if is_new else subject_of(write)
    return name if shape_of(name) == shape_of(example) else None


def _is_newly_made(returned: Record, write: Call) -> bool:
    """Whether a record in the write's reply is a new one, and not one that the write named."""
    if not returned:
        return False
    record_id = id_of(returned) or ""
    if creates(write.tool) and record_id.isdigit():  # a number may equal an argument by chance
        return True
    id_field = next(iter(returned))
    if id_field in write.action.arguments:
        return write.action.arguments[id_field] is None
    return record_id not in write.names


def _first_free_text(write: Call) -> str | None:
    for value in write.action.arguments.values():
        if isinstance(value, str) and " " in value:
            return value
    return None


def _record_like(example: Record, returned: Record, write: Call) -> Record | None:
    """An item with the example's fields, if the write gives at least two thirds of them."""
    fields = write.action.arguments | returned
    if id_of(example) and id_of(returned):  # the list may call the id something else
        id_field = next(iter(example))
        fields.setdefault(id_field, next(iter(returned.values())))
    given = example.keys() & fields.keys()
    if len(example) < 2 or len(given) / len(example) < 2 / 3:
        return None
    return {name: fields.get(name) for name in example}


def _no_longer_fits(item: Any, write: Call, read: Call) -> bool:
    """Whether the write has taken its record out of what the read filters by."""
    if id_of(item) is None or not _is_the_subject(item, write, read):
        return False
    wanted = read.action.arguments.items()
    return any(name in item and not equal(item[name], value) for name, value in wanted)


def _is_about(read: Call, write: Call) -> bool:
    """Whether the write or its reply holds each of the read's arguments."""
    held = {*write.values, *(str(value) for _, value in leaves(write.value))}
    return all(str(value) in held for _, value in leaves(read.action.arguments))


def _name_of(item: Any) -> str:
    return id_of(item) or str(item)


def _share_a_noun(one: str, other: str) -> bool:
    return not set(nouns_in(one)).isdisjoint(nouns_in(other))
