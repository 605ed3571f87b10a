"""Parse the name of a fact, such as `tie arguments.seat in get_flight(flight_id).seats`.

A fact is known by its name alone, since guards are stored that way. `rules/facts.py` writes the
names, and this rung takes them apart only here.
"""

import re
from typing import NamedTuple

_RECORD = re.compile(r"[\w.-]*\([^)]*\)")
_RECORD_RELATION = re.compile(
    r"arguments\.(?P<argument>\w+) (?P<verb>in|is) (?!arguments)(?P<path>.*\)\..*)"
)


class FactName(NamedTuple):
    """A name's two parts: a kind, such as `VALUE`, and the subject that follows it."""

    kind: str
    subject: str


class RecordRelation(NamedTuple):
    """That an `argument` is in the field of a record at `path`, or else that it equals it."""

    argument: str
    is_membership: bool
    path: str

    @property
    def is_with_its_namesake(self) -> bool:
        """Whether the record's field has the argument's name."""
        return self.path.endswith(f").{self.argument}")


def split_name(name: str) -> FactName:
    """`value get_pet(pet_id).mood` gives the kind `VALUE` and `get_pet(pet_id).mood`."""
    kind, space, subject = name.partition(" ")
    return FactName(kind + space, subject)


def records_named_in(subject: str) -> list[str]:
    """`arguments.owner is get_pet(pet_id).owner` gives `["get_pet(pet_id)"]`."""
    return _RECORD.findall(subject)


def record_relation(subject: str) -> RecordRelation | None:
    """The subject of a relation, or None unless it is between an argument and a record's field.

    `arguments.seat in get_flight(id).seats` gives the argument `seat`, a membership, and the path
    `get_flight(id).seats`.
    """
    found = _RECORD_RELATION.fullmatch(subject)
    if found is None:
        return None
    return RecordRelation(found["argument"], found["verb"] == "in", found["path"])
