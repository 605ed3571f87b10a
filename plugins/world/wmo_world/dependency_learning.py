"""Learn `Dependencies`: which links carried a change in the traces, and which never did.

The evidence is a call that was made twice. If its result stayed the same, the writes in between
were harmless that time. If it changed, one of them was the cause.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from wmo_world.calls import Call, digest, last_word, words
from wmo_world.changes import Repeat, repeats
from wmo_world.dependencies import RESULT, Dependencies, Link, links_between
from wmo_world.effects import runs_programs
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import Effect, nouns_in

# How many different cases without a change show that a link is harmless.
_ENOUGH = 3
_ENOUGH_IF_RELATED = 10
_CALLS_OF_A_TOOL = 200
_WRITES_OF_A_REPEAT = 50
_LISTING_WORDS = frozenset({"list", "search", "count", "query", "all"})


@dataclass
class _Change:
    """A call whose result changed, with the links to the writes that may have changed it."""

    writes: int = 0
    general: set[Link] = field(default_factory=set)
    by_value: set[Link] = field(default_factory=set)
    # Those of `by_value` whose value names a record.
    by_name: set[Link] = field(default_factory=set)


def learn_dependencies(
    episodes: Sequence[TraceCalls], effects: Mapping[str, Effect]
) -> Dependencies:
    dependencies = _kinds_of_tools(episodes, effects)
    changed: list[Repeat] = []
    unchanged: list[Repeat] = []
    for repeat in repeats(episodes, dependencies.writes):
        if repeat.changed:
            changed.append(repeat)
        else:
            unchanged.append(repeat)
    harmless_cases = _harmless_cases(unchanged)
    dependencies.causes = _causes(changed, set(harmless_cases))
    dependencies.harmless = _harmless_links(harmless_cases, dependencies)
    return dependencies


def _kinds_of_tools(episodes: Sequence[TraceCalls], effects: Mapping[str, Effect]) -> Dependencies:
    """Find the tools that run programs, those that list records, and those that keep to one."""
    found = Dependencies(effects=dict(effects))
    found.single_record_tools = set(effects)
    for call in _first_successes(episodes):
        is_a_write = effects[call.tool] == "write"
        if is_a_write and runs_programs(call):
            found.program_tools.add(call.tool)
        if effects[call.tool] == "read" and _lists_records(call):
            found.listing_tools.add(call.tool)
        has_a_record = bool(call.names) or (is_a_write and _returns_an_id(call))
        if not has_a_record:
            found.single_record_tools.discard(call.tool)
    found.single_record_tools -= found.listing_tools
    return found


def _first_successes(episodes: Sequence[TraceCalls]) -> Iterator[Call]:
    """Those that succeeded among the first calls of each tool."""
    seen: Counter[str] = Counter()
    for episode in episodes:
        for call in episode.calls:
            seen[call.tool] += 1
            if not call.failed and seen[call.tool] <= _CALLS_OF_A_TOOL:
                yield call


def _lists_records(call: Call) -> bool:
    return not _LISTING_WORDS.isdisjoint(words(call.tool)) or isinstance(call.value, list)


def _returns_an_id(call: Call) -> bool:
    return isinstance(call.value, dict) and any(last_word(name) == "id" for name in call.value)


def _harmless_cases(unchanged: Sequence[Repeat]) -> dict[Link, set[bytes]]:
    """For each link, the different pairs of a write and a call in which it carried no change."""
    cases: dict[Link, set[bytes]] = defaultdict(set)
    for repeat in unchanged:
        call = repeat.after
        for write in repeat.between[-_WRITES_OF_A_REPEAT:]:
            pair = digest(write.key, call.key)
            cases[Link(write.tool, call.tool)].add(pair)
            for link in links_between(write, call, repeat.before.result).by_value:
                cases[link].add(pair)
    return cases


def _causes(changed: Sequence[Repeat], once_harmless: set[Link]) -> set[Link]:
    """The links that explain the changes, starting from those with the fewest writes to suspect.

    If the till changed after `sell` alone, then its change after `feed` and `sell` is explained,
    and says nothing against `feed`.
    """
    causes: set[Link] = set()
    for change in sorted(map(_change_in, changed), key=lambda change: change.writes):
        is_explained = not causes.isdisjoint(change.general | change.by_value)
        if not is_explained:
            causes |= _likeliest_causes(change, once_harmless)
    return causes


def _change_in(repeat: Repeat) -> _Change:
    change = _Change()
    for write in repeat.between[-_WRITES_OF_A_REPEAT:]:
        links = links_between(write, repeat.after, repeat.before.result)
        change.writes += 1
        change.general.add(Link(write.tool, repeat.after.tool))
        change.by_value.update(links.by_value)
        change.by_name.update(links.by_name)
    return change


def _likeliest_causes(change: _Change, once_harmless: set[Link]) -> set[Link]:
    """The closest links that were never seen to be harmless.

    If `get_pet(p1)` changed after `feed(p2)` and `sell(p1)`, the cause is the link of the name p1.
    """
    for suspects in (change.by_name, change.by_value, change.general):
        never_harmless = suspects - once_harmless
        if never_harmless:
            return never_harmless
    return change.by_name or change.general


def _harmless_links(cases: Mapping[Link, set[bytes]], dependencies: Dependencies) -> set[Link]:
    """The links that enough cases show to be harmless, less those that no number of cases can."""
    effects = dependencies.effects
    suspects = dependencies.causes | _links_that_may_add_items(dependencies)
    global_writers = _global_writers(dependencies)
    harmless = set()
    for link, pairs in cases.items():
        if link in suspects:
            continue
        # `update(p1)` may change `get_pet(p1)` next time, however often it has not so far.
        if link.read_field and effects[link.reader] == "read":
            continue
        if link.writer in global_writers and effects[link.reader] == "write":
            continue
        if len(pairs) >= _cases_needed(link):
            harmless.add(link)
    return harmless


def _links_that_may_add_items(dependencies: Dependencies) -> set[Link]:
    """The general links from writes to the lists that they changed.

    If `move(p1)` took p1 off a list, then `move(p6)` may put p6 on it, though it never showed p6.
    """
    return {
        Link(link.writer, link.reader)
        for link in dependencies.causes
        if link.read_field == RESULT and link.reader not in dependencies.single_record_tools
    }


def _global_writers(dependencies: Dependencies) -> set[str]:
    """The writes that changed a record which they did not name.

    If `set_currency` changed `get_price`, it may matter to any later write, such as an order.
    """
    writers = {
        link.writer
        for link in dependencies.causes
        if not link.read_field and link.reader not in dependencies.listing_tools
    }
    return writers - dependencies.single_record_tools


def _cases_needed(link: Link) -> int:
    """It takes more where the calls share a value, or two tools a noun, as save_pet and get_pet."""
    shares_a_noun = not set(nouns_in(link.writer)).isdisjoint(nouns_in(link.reader))
    if link.read_field or (shares_a_noun and link.writer != link.reader):
        return _ENOUGH_IF_RELATED
    return _ENOUGH
