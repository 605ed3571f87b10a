"""Which writes can touch which calls, that is, change what they return.

A write and a later call are joined by links. A link is a value that both hold, and is known by the
fields that hold it. The traces show which links carry a change and which never do. Where they are
silent, a write is taken to touch the call, unless both name their records and the names differ.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from pydantic import BaseModel, Field

from wmo_world.calls import Call, mentions, reads_as_failure
from wmo_world.tool_names import Effect, creates, verb_effect

# Stands for a field in a link, where the value is in a result and not among the arguments.
RESULT = "(result)"
_MANY_WRITES = 64


class Link(NamedTuple):
    """A way in which a write may change a later call.

    `sell(item="p1")` and `get_pet(pet_id="p1")` have `Link("sell", "get_pet", "item", "pet_id")`.
    `Link("sell", "get_pet")` is the general link, which any two calls of these tools have.
    """

    writer: str
    reader: str
    write_field: str = ""
    read_field: str = ""


class Dependencies(BaseModel, populate_by_name=True):
    """What the traces show of how writes change other calls. The aliases are the stored names."""

    effects: dict[str, Effect]
    # Tools whose every call is about one record, which it names or creates.
    single_record_tools: set[str] = Field(default=set(), alias="keyed")
    # Reads that show many records.
    listing_tools: set[str] = Field(default=set(), alias="listing")
    # Writes that run a shell command or SQL, and so can change anything.
    program_tools: set[str] = Field(default=set(), alias="sweeping")
    # The links that carried a change, and those that were shown to carry none.
    causes: set[Link] = Field(default=set(), alias="blamed")
    harmless: set[Link] = Field(default=set(), alias="cleared")

    def writes(self, call: Call) -> bool:
        """Whether the call may have changed anything. A program may fail half-way."""
        if call.tool in self.program_tools:
            return True
        effect = self.effects.get(call.tool) or verb_effect(call.tool) or "write"
        return effect == "write" and not call.failed

    def touching(self, call: Call, shown: str, history: Sequence[Call]) -> list[int]:
        """The places of the writes that could matter to a call which is known to show `shown`."""
        writes = {place: write for place, write in enumerate(history) if self.writes(write)}
        if len(writes) > _MANY_WRITES:  # telling them apart would cost more than it could gain
            return list(writes)
        places = set()
        for place, write in writes.items():
            if self.touches(write, call, shown):
                places.add(place)
                # What the write brought in, the call may now show.
                shown = " ".join([shown, *write.names, write.result[:2000]])
        if not places:
            return []
        return sorted(_with_writes_passed_on(places, writes))

    def not_shown_harmless(self, call: Call, shown: str, history: Sequence[Call]) -> list[int]:
        """As `touching`, but a write is only left out where the traces have shown it harmless."""
        places = set(self.touching(call, shown, history))
        for place, write in enumerate(history):
            if self.writes(write) and Link(write.tool, call.tool) not in self.harmless:
                places.add(place)
        return sorted(places)

    def touches(self, write: Call, call: Call, shown: str) -> bool:
        """Whether this one write could matter to a call which is known to show `shown`."""
        if self.effects.get(call.tool) == "none":
            return False
        general = Link(write.tool, call.tool)
        if write.tool in self.program_tools or general in self.causes:
            return True
        links = links_between(write, call, shown)
        if write.tool not in self.effects:  # a tool that no trace has touches only what it names
            return any(links.values())
        if general not in self.harmless and not self._are_about_separate_records(write, call):
            return True
        if not write.is_reliable and self._missing_result_may_matter(write, call, shown):
            return True
        return self._any_carries_a_change(links)

    def _are_about_separate_records(self, write: Call, call: Call) -> bool:
        """Whether each keeps to the record that it names, so that only a link can join them."""
        if write.tool == call.tool:  # they may share a counter
            return False
        if call.tool in self.listing_tools:
            return False
        if {write.tool, call.tool} <= self.single_record_tools:
            return True
        # As in `balance(holder="ana")` and `deposit(holder="bo", amount=5)`.
        shares_its_field = call.action.arguments.keys() <= write.action.arguments.keys()
        return shares_its_field and len(call.values) == 1 and _opens_with_a_word(call)

    def _missing_result_may_matter(self, write: Call, call: Call, shown: str) -> bool:
        """Whether a write's result, which is not known, could have linked it to the call."""
        for link in self.causes:
            if (link.writer, link.reader, link.write_field) == (write.tool, call.tool, RESULT):
                return True
        # Nobody knows what name it gave to what it made, which may be what was missing.
        may_have_made_a_record = creates(write.tool) or not write.names
        return may_have_made_a_record and (not shown or reads_as_failure(shown))

    def _any_carries_a_change(self, links: Mapping[Link, bool]) -> bool:
        for link, names_a_record in links.items():
            if link in self.causes or (names_a_record and link not in self.harmless):
                return True
        return False


def links_between(write: Call, call: Call, shown: str) -> dict[Link, bool]:
    """Each link, and whether its value names a record."""
    links: dict[Link, bool] = defaultdict(bool)
    for place, (value, read_fields) in enumerate(call.values.items()):
        names_a_record = value in call.names or value in write.names
        if value in write.values:
            write_fields = write.values[value]
            names_a_record = names_a_record or _is_the_subject(call, place)
        elif mentions(write.result, value):
            write_fields = {RESULT}
        else:
            continue
        for write_field, read_field in product(write_fields, read_fields):
            links[Link(write.tool, call.tool, write_field, read_field)] |= names_a_record
    for value, write_field in write.names.items():
        if value not in call.values and mentions(shown, value):
            links[Link(write.tool, call.tool, write_field, RESULT)] = True
    return links


def _with_writes_passed_on(places: set[int], writes: Mapping[int, Call]) -> set[int]:
    """Add the earlier writes whose changes these ones pass on.

    After `edit(a)` and `move(a, b)`, the move touches a read of b, and so the edit does too.
    """
    found = set(places)
    joined_names: set[str] = set()
    for place, write in reversed(list(writes.items())):
        if not joined_names.isdisjoint(write.names):
            found.add(place)
        joins_records = len(write.names) > 1 and not write.result.startswith("{")
        if place in found and joins_records:
            joined_names.update(write.names)
    return found


def _is_the_subject(call: Call, place: int) -> bool:
    """Whether the call's value at this place is its only one, or a single word that comes first."""
    return len(call.values) == 1 or (place == 0 and _opens_with_a_word(call))


def _opens_with_a_word(call: Call) -> bool:
    """Whether the first argument is a single word, as the name of a thing is."""
    first = next(iter(call.action.arguments.values()), None)
    return isinstance(first, str) and " " not in first
