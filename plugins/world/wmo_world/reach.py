"""Learn which writes can touch which calls.

A write and a later call are tied by links: a value that both hold, named by the fields that hold
it. The traces show which links carry a change and which never do. Where they are silent, a write
is taken to touch the call, unless both name their records and the names differ.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from wmo_world.calls import Call, digest, mentions, value_of, words
from wmo_world.changes import Episode, repeats
from wmo_world.effects import Effect, runs_programs, verb_effect

# How many different harmless cases clear a link that never carried a change.
_ENOUGH = 3
_ENOUGH_IF_AKIN = 10

_RESULT = "(result)"


class Link(NamedTuple):
    """With no fields, it is the link that any write of the one tool has to the other."""

    writer: str
    reader: str
    written: str = ""
    read: str = ""


class Reach(BaseModel):
    """`keyed` tools name the one record that they concern. `sweeping` ones run programs."""

    effects: dict[str, Effect]
    keyed: set[str] = set()
    sweeping: set[str] = set()
    blamed: set[Link] = set()
    cleared: set[Link] = set()

    def writes(self, call: Call) -> bool:
        """Whether the call may have changed anything. A program may fail half-way."""
        if call.tool in self.sweeping:
            return True
        effect = self.effects.get(call.tool) or verb_effect(call.tool) or "write"
        return effect == "write" and not call.failed

    def touching(self, call: Call, shown: str, history: Sequence[Call]) -> list[int]:
        """The places of the writes that could matter to a call which is known to show `shown`."""
        writes = [(index, write) for index, write in enumerate(history) if self.writes(write)]
        found = []
        for index, write in writes:
            if self.touches(write, call, shown):
                found.append(index)
                shown += f" {write.result[:2000]}"  # what the write brought in, the call may show
        # A write that ties two records, as a move does, passes on what was done to either.
        carried: set[str] = set()
        for index, write in reversed(writes) if found else ():
            if index not in found and not carried.isdisjoint(write.names):
                found.append(index)
            if index in found and len(write.names) > 1 and not write.result.startswith("{"):
                carried.update(write.names)
        return sorted(found)

    def touches(self, write: Call, call: Call, shown: str) -> bool:
        if self.effects.get(call.tool) == "none":
            return False
        always = Link(write.tool, call.tool)
        links = links_between(write, call, shown)
        if write.tool not in self.effects:
            return any(links.values())
        if write.tool in self.sweeping or always in self.blamed:
            return True
        if always not in self.cleared and not {write.tool, call.tool} <= self.keyed:
            return True
        if not write.whole and any(link[:3] == (*always[:2], _RESULT) for link in self.blamed):
            return True
        return any(
            link in self.blamed or (naming and link not in self.cleared)
            for link, naming in links.items()
        )


def links_between(write: Call, call: Call, shown: str) -> dict[Link, bool]:
    """Each link, and whether its value names a record."""
    links: dict[Link, bool] = defaultdict(bool)
    for value, fields in call.values.items():
        naming = value in call.names or value in write.names
        for read in fields:
            for written in write.values.get(value, ()):
                links[Link(write.tool, call.tool, written, read)] |= naming
            if value not in write.values and mentions(write.result, value):
                links[Link(write.tool, call.tool, _RESULT, read)] |= naming
    for value, written in write.names.items():
        if value not in call.values and mentions(shown, value):
            links[Link(write.tool, call.tool, written, _RESULT)] = True
    return links


def learn_reach(episodes: Sequence[Episode], effects: Mapping[str, Effect]) -> Reach:
    reach = Reach(effects=dict(effects), keyed=set(effects))
    seen: Counter[str] = Counter()
    for episode in episodes:
        for call in episode:
            seen[call.tool] += 1
            if call.failed or seen[call.tool] > 200:
                continue
            if effects[call.tool] == "write" and runs_programs(call):
                reach.sweeping.add(call.tool)
            if not _is_keyed(call, effects[call.tool]):
                reach.keyed.discard(call.tool)

    harmless: dict[Link, set[bytes]] = defaultdict(set)
    changes: list[list[tuple[Link, dict[Link, bool]]]] = []
    for repeat in repeats(episodes, reach.writes):
        call, ties = repeat.after, []
        for write in repeat.between[-50:]:
            links = links_between(write, call, repeat.before.result)
            ties.append((Link(write.tool, call.tool), links))
        if repeat.changed:
            changes.append(ties)
            continue
        for write, (always, links) in zip(repeat.between[-50:], ties, strict=True):
            for link in (always, *links):
                harmless[link].add(digest(write.key, call.key))

    for ties in sorted(changes, key=len):
        reach.blamed |= _to_blame(ties, reach.blamed, harmless)
    for link, cases in harmless.items():
        akin = link.read or not set(_nouns(link.writer)).isdisjoint(_nouns(link.reader))
        stale = link.read and effects[link.reader] == "read"  # a read of the very record
        if not stale and len(cases) >= (_ENOUGH_IF_AKIN if akin else _ENOUGH):
            reach.cleared.add(link)
    reach.cleared -= reach.blamed
    return reach


def _to_blame(
    ties: Sequence[tuple[Link, Mapping[Link, bool]]],
    blamed: set[Link],
    harmless: Mapping[Link, set[bytes]],
) -> set[Link]:
    """The likeliest causes of one change, unless a known cause explains it."""
    general = {always for always, _ in ties}
    shared = {link for _, links in ties for link in links}
    if not blamed.isdisjoint(general | shared):
        return set()
    naming = {link for _, links in ties for link, names in links.items() if names}
    for suspects in (naming, shared, general):
        if never_harmless := {link for link in suspects if link not in harmless}:
            return never_harmless
    return naming or general


def _is_keyed(call: Call, effect: Effect) -> bool:
    if effect != "read":
        return bool(call.names) or (effect == "write" and _makes_a_record(call))
    searching = not {"list", "search", "count", "query", "all"}.isdisjoint(words(call.tool))
    return bool(call.names) and not searching and not isinstance(value_of(call.result), list)


def _makes_a_record(call: Call) -> bool:
    record = value_of(call.result)
    return isinstance(record, dict) and any(words(field)[-1:] == ("id",) for field in record)


def _nouns(tool: str) -> list[str]:
    return [w.removesuffix("s") for w in words(tool) if len(w) > 2 and verb_effect(w) is None]
