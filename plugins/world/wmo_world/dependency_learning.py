"""Learn a `Reach`: which links carried a change in the traces, and which never did."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from wmo_world.calls import Call, digest, words
from wmo_world.changes import repeats
from wmo_world.dependencies import RESULT, Dependencies, Link, links_between
from wmo_world.effects import runs_programs
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import Effect, nouns_in

# How many different harmless cases clear a link that never carried a change.
_ENOUGH = 3
_ENOUGH_IF_AKIN = 10


def learn_dependencies(
    episodes: Sequence[TraceCalls], effects: Mapping[str, Effect]
) -> Dependencies:
    dependencies = Dependencies(effects=dict(effects), keyed=set(effects))
    seen: Counter[str] = Counter()
    for _, episode in episodes:
        for call in episode:
            seen[call.tool] += 1
            if call.failed or seen[call.tool] > 200:
                continue
            if effects[call.tool] == "write" and runs_programs(call):
                dependencies.program_tools.add(call.tool)
            if effects[call.tool] == "read" and _lists(call):
                dependencies.listing.add(call.tool)
            if not (call.names or (effects[call.tool] == "write" and _makes_a_record(call))):
                dependencies.keyed.discard(call.tool)
    dependencies.keyed -= dependencies.listing

    harmless: dict[Link, set[bytes]] = defaultdict(set)
    changes: list[list[tuple[Link, dict[Link, bool]]]] = []
    for repeat in repeats(episodes, dependencies.writes):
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
        dependencies.causes |= _to_blame(ties, dependencies.causes, harmless)
    for link, cases in harmless.items():
        akin = link.read or not set(nouns_in(link.writer)).isdisjoint(nouns_in(link.reader))
        akin = akin and (link.read or link.writer != link.reader)
        stale = link.read and effects[link.reader] == "read"  # a read of the very record
        if not stale and len(cases) >= (_ENOUGH_IF_AKIN if akin else _ENOUGH):
            dependencies.cleared.add(link)
    # If a write can take an item off a list, it may also put one on that the list never showed.
    listed = {
        link
        for link in dependencies.causes
        if link.read == RESULT and link.reader not in dependencies.keyed
    }
    # A write that reaches records which it does not name may matter to any later write.
    broad = {
        link.writer
        for link in dependencies.causes
        if not link.read and link.reader not in dependencies.listing
    }
    broad -= dependencies.keyed
    dependencies.cleared -= {
        link for link in harmless if link.writer in broad and effects[link.reader] == "write"
    }
    dependencies.cleared -= dependencies.causes | {
        Link(link.writer, link.reader) for link in listed
    }
    return dependencies


def _to_blame(
    ties: Sequence[tuple[Link, Mapping[Link, bool]]],
    causes: set[Link],
    harmless: Mapping[Link, set[bytes]],
) -> set[Link]:
    """The likeliest causes of one change, unless a known cause explains it."""
    general = {always for always, _ in ties}
    shared = {link for _, links in ties for link in links}
    if not causes.isdisjoint(general | shared):
        return set()
    naming = {link for _, links in ties for link, names in links.items() if names}
    for suspects in (naming, shared, general):
        if never_harmless := {link for link in suspects if link not in harmless}:
            return never_harmless
    return naming or general


def _lists(call: Call) -> bool:
    searching = not {"list", "search", "count", "query", "all"}.isdisjoint(words(call.tool))
    return searching or isinstance(call.value, list)


def _makes_a_record(call: Call) -> bool:
    record = call.value
    return isinstance(record, dict) and any(words(field)[-1:] == ("id",) for field in record)
