"""Which writes can touch which calls.

A write and a later call are tied by links: a value that both hold, named by the fields that hold
it. The traces show which links carry a change and which never do. Where they are silent, a write
is taken to touch the call, unless both name their records and the names differ.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from wmo_world.calls import Call, mentions, reads_as_failure
from wmo_world.tool_names import Effect, creates, verb_effect

RESULT = "(result)"
_MANY_WRITES = 64


class Link(NamedTuple):
    """With no fields, it is the link that any write of the one tool has to the other."""

    writer: str
    reader: str
    written: str = ""
    read: str = ""


class Dependencies(BaseModel, populate_by_name=True):
    """`keyed` tools name their one record, `listing` ones show many, `sweeping` ones run code."""

    effects: dict[str, Effect]
    keyed: set[str] = set()
    listing: set[str] = set()
    program_tools: set[str] = Field(default=set(), alias="sweeping")
    causes: set[Link] = Field(default=set(), alias="blamed")
    cleared: set[Link] = set()

    def writes(self, call: Call) -> bool:
        """Whether the call may have changed anything. A program may fail half-way."""
        if call.tool in self.program_tools:
            return True
        effect = self.effects.get(call.tool) or verb_effect(call.tool) or "write"
        return effect == "write" and not call.failed

    def touching(self, call: Call, shown: str, history: Sequence[Call]) -> list[int]:
        """The places of the writes that could matter to a call which is known to show `shown`."""
        writes = [(index, write) for index, write in enumerate(history) if self.writes(write)]
        if len(writes) > _MANY_WRITES:  # telling them apart would cost more than it could gain
            return [index for index, _ in writes]
        found = []
        for index, write in writes:
            if self.touches(write, call, shown):
                found.append(index)
                # What the write brought in, the call may now show.
                shown = " ".join([shown, *write.names, write.result[:2000]])
        # A write that ties two records, as a move does, passes on what was done to either.
        carried: set[str] = set()
        for index, write in reversed(writes) if found else ():
            if index not in found and not carried.isdisjoint(write.names):
                found.append(index)
            if index in found and len(write.names) > 1 and not write.result.startswith("{"):
                carried.update(write.names)
        return sorted(found)

    def not_cleared(self, call: Call, shown: str, history: Sequence[Call]) -> list[int]:
        """As `touching`, but a write is only left out where the traces have shown it harmless."""
        touching = self.touching(call, shown, history)
        return [
            index
            for index, write in enumerate(history)
            if index in touching
            or (self.writes(write) and Link(write.tool, call.tool) not in self.cleared)
        ]

    def touches(self, write: Call, call: Call, shown: str) -> bool:
        if self.effects.get(call.tool) == "none":
            return False
        always = Link(write.tool, call.tool)
        if write.tool in self.program_tools or always in self.causes:
            return True
        links = links_between(write, call, shown)
        if write.tool not in self.effects:
            return any(links.values())
        if not write.is_reliable and any(link[:3] == (*always[:2], RESULT) for link in self.causes):
            return True
        if always not in self.cleared and not self._are_apart(write, call):
            return True
        if not write.is_reliable and (creates(write.tool) or not write.names):
            # Nobody knows what name it gave to what it made, which may be what was missing.
            return not shown or reads_as_failure(shown) or self._carries(links)
        return self._carries(links)

    def _are_apart(self, write: Call, call: Call) -> bool:
        """Whether each names its record. Writes of one tool may still share a counter."""
        if write.tool == call.tool or call.tool in self.listing:
            return False
        alike = (
            len(call.values) == 1 and call.action.arguments.keys() <= write.action.arguments.keys()
        )
        return (alike and _has_subject(call)) or {write.tool, call.tool} <= self.keyed

    def _carries(self, links: Mapping[Link, bool]) -> bool:
        return any(
            link in self.causes or (naming and link not in self.cleared)
            for link, naming in links.items()
        )


def _has_subject(call: Call) -> bool:
    """Whether the first argument is a single word, as the name of a thing is."""
    first = next(iter(call.action.arguments.values()), None)
    return isinstance(first, str) and " " not in first


def links_between(write: Call, call: Call, shown: str) -> dict[Link, bool]:
    """Each link, and whether its value names a record."""
    links: dict[Link, bool] = defaultdict(bool)
    for place, (value, fields) in enumerate(call.values.items()):
        naming = value in call.names or value in write.names
        alone = len(call.values) == 1 or (place == 0 and _has_subject(call))
        for read in fields:
            for written in write.values.get(value, ()):
                links[Link(write.tool, call.tool, written, read)] |= naming or alone
            if value not in write.values and mentions(write.result, value):
                links[Link(write.tool, call.tool, RESULT, read)] |= naming
    for value, written in write.names.items():
        if value not in call.values and mentions(shown, value):
            links[Link(write.tool, call.tool, written, RESULT)] = True
    return links
