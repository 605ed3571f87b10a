"""Learn a rulebook from episodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from wmo_world.calls import Call, digest, is_name, leaves
from wmo_world.effects import creates, removes
from wmo_world.reach import Reach
from wmo_world.recorded import RecordedRung
from wmo_world.rules.guards import shape_of
from wmo_world.rules.induction import Example, Rule, Situation, induce
from wmo_world.rules.state import Reasoner, Rulebook, Topic, View
from wmo_world.sampling import Episode

Episodes = Sequence[Episode]

_STEPS_OF_AN_EPISODE = 100
_EXAMPLES_OF_A_TOOL = 300
_BLIND = re.compile(" is (named|unseen|malformed)")
_TOKEN = re.compile(r"[\w@#][\w@#./-]*\w|\w")


def learn_rules(episodes: Episodes, recorded: RecordedRung) -> Rulebook:
    reach = recorded.learned.reach
    episodes = [Episode(group, calls[:_STEPS_OF_AN_EPISODE]) for group, calls in episodes]
    done: dict[str, list[Call]] = defaultdict(list)
    for call in {c.outcome: c for _, calls in episodes for c in calls if c.whole}.values():
        if not call.failed:
            done[call.tool].append(call)
    steady = {t for t in done if reach.effects[t] == "read" and t not in recorded.learned.restless}
    reads = {tool: done[tool] for tool in sorted(steady, key=lambda tool: (-len(done[tool]), tool))}
    named = _groups_naming(episodes)
    book = Rulebook(
        views={
            t: _views(t, done.get(t, []), reads, reach)
            for t in reach.effects
            if t and t not in reach.sweeping
        },
        shapes={
            t: {shape_of(v) for c in reads[t] for _, v in leaves(c.action.arguments)} for t in reads
        },
        names=set(named),
        mirrors={tool: _mirrors(calls, done, reach) for tool, calls in reads.items()},
    )
    _check_mirrors(Reasoner(book, recorded), episodes)
    # Rules tell what records were in between, which yields more examples, and a test of the rules.
    examples: dict[Topic, list[Example]] = {}
    rules: dict[Topic, list[Rule]] = {}
    for _ in range(3):
        known = {topic[:2] for topic in rules if topic.after and rules[topic]}
        earlier, examples = examples, _examples(Reasoner(book, recorded), episodes, named)
        rules = {topic: rules[topic] for topic in examples if earlier.get(topic) == examples[topic]}
        for topic in sorted(examples.keys() - rules.keys()):  # a topic before those that extend it
            settled = any(_settles(other, topic, rules[other], examples[other]) for other in rules)
            rules[topic] = [] if settled else _rules(topic, examples, reach)
        book.rules = [(topic, found) for topic, found in sorted(rules.items()) if found]
        if {topic[:2] for topic, _ in book.rules if topic.after} <= known:
            break
    if not any(_BLIND.search(topic.given) for topic, _ in book.rules):
        book.names = set()
    return book


def _settles(
    topic: Topic, wider: Topic, rules: Sequence[Rule], examples: Sequence[Example]
) -> bool:
    """Whether rules explain all of a topic, so that a topic with more to go on can add nothing."""
    narrower = topic[:2] == wider[:2] and wider.given.startswith(
        f"{topic.given}, " * bool(topic.given)
    )
    return narrower and not topic.after and sum(rule.support for rule in rules) == len(examples)


def _rules(topic: Topic, examples: Mapping[Topic, Sequence[Example]], reach: Reach) -> list[Rule]:
    ours = examples[topic]
    # An unseen record may be like any whose name alone was known, and so may fail as they did.
    likewise = topic._replace(given=re.sub("unseen|malformed", "named", topic.given))
    rivals = examples.get(likewise, []) if likewise != topic else []
    if topic.after and not topic.given.endswith("before"):
        # To do without what the record was before, a rule must explain every example.
        found = induce(ours, ours, [], 3)
        return [r for r in found if r.support == len(ours) and not isinstance(ours[0].output, list)]
    if topic.after or reach.effects[topic.tool] != "read":
        if not _BLIND.search(topic.given):
            return list(induce(ours, ours, rivals, 2))
        # A read that found records under new keys shows that a new key is no missing one.
        unbounded = any(
            not example.failed
            for read in re.findall(r"([^\s(]+)\([^)]*\) is unseen", topic.given)
            for other in examples
            if other.tool == read and other.given.endswith("is unseen")
            for example in examples[other]
        )
        kinds = [example for example in ours if not (unbounded and example.failed)]
        return [rule for rule in induce(kinds, ours, rivals, 3) if rule.fails or rule.support >= 6]
    if f"{topic.tool}(" in topic.given:  # of a key that it never saw, a read can only say so
        return list(induce([example for example in ours if example.failed], ours, [], 3))
    # A read tells what its arguments do not. So it has one formula for all its successes or none,
    # and having found nothing so far is no reason to believe that there is nothing to find.
    successes = sum(not example.failed for example in ours)
    if all(example.output in ([], {}, "") for example in ours):
        return []
    return [r for r in induce(ours, ours, rivals, 3) if r.fails or r.support == successes]


def _examples(
    reasoner: Reasoner, episodes: Episodes, named: Mapping[str, set[str]]
) -> dict[Topic, list[Example]]:
    """The different examples of each topic, each as it would look to a world without its group."""
    found: dict[Topic, dict[bytes, Example]] = defaultdict(dict)
    taken: Counter[tuple[str, str, bool]] = Counter()
    met: set[bytes] = set()
    for group, calls in episodes:
        is_named = partial(_is_named_elsewhere, named, group)
        for index, call in enumerate(calls):
            history = calls[:index]
            if not call.whole or call.tool not in reasoner.book.views:
                continue
            writes = [old.outcome for old in history if reasoner.writes(old)]
            if (key := digest(call.outcome, *writes)) in met:
                continue
            met.add(key)
            situations: list[tuple[Topic, Situation]] = []
            if taken[call.tool, "", call.failed] < _EXAMPLES_OF_A_TOOL:
                taken[call.tool, "", call.failed] += 1
                situations += reasoner.direct(call, history, is_named)
                situations += reasoner.direct(call, history, is_named, blind=True)
            if (last := reasoner.last_write(call, history)) is not None and history[last].whole:
                taken[subject := (call.tool, history[last].tool, call.failed)] += 1
                if taken[subject] <= _EXAMPLES_OF_A_TOOL:
                    situations += reasoner.after_write(call, history, last)
            for topic, situation in situations:
                ties = [name for name in situation.history if not name.startswith("after")]
                key = digest(repr((situation.inputs, ties)), call.result)
                found[topic].setdefault(key, Example(situation, call.observation))
    return {topic: list(examples.values()) for topic, examples in found.items()}


def _is_named_elsewhere(named: Mapping[str, set[str]], group: str, name: str) -> bool:
    return bool(named.get(name, set()) - {group})


def _groups_naming(episodes: Episodes) -> dict[str, set[str]]:
    """Each value that a successful call held or showed, less those that the episode created."""
    named: dict[str, set[str]] = defaultdict(set)
    texts: dict[bytes, set[str]] = {}
    for group, calls in episodes:
        made: set[str] = set()
        for call in calls:
            if call.failed:
                continue
            if call.outcome not in texts:
                strings = re.findall(r'"([^"]{1,80})"', call.result[:20_000])
                texts[call.outcome] = {
                    *call.values,
                    *strings,
                    *_TOKEN.findall(call.result[:20_000]),
                }
            if creates(call.tool):
                made |= texts[call.outcome]
            for name in texts[call.outcome] - made:
                if len(groups := named[name]) < 2:
                    groups.add(group)
    return dict(named)


def _views(
    tool: str, calls: Sequence[Call], reads: Mapping[str, Sequence[Call]], reach: Reach
) -> list[list[View]]:
    """The read of each record that the tool's arguments name, and then with each other read too."""
    main: dict[tuple[str, ...], View] = {}
    extra, own = [], []
    for view in _lookups(calls, reads):
        listing = isinstance(reads[view.tool][0].observation.value, list)
        if view.tool == tool:
            own += [[view]] if view.parameters == view.arguments != () else []
        elif view.arguments and not listing and view.arguments not in main and len(main) < 3:
            main[view.arguments] = view
        elif len(reads[view.tool]) > 1:  # else it never changes, and explains nothing
            extra.append(view)
    if reach.effects[tool] == "write":
        return [[*main.values()], *([*main.values(), view] for view in extra[:3])]
    return [[], *own[:1], *([view] for view in main.values() if reach.effects[tool] == "read")]


def _lookups(calls: Sequence[Call], reads: Mapping[str, Sequence[Call]]) -> Iterator[View]:
    values: dict[str, set[str | int]] = defaultdict(set)
    for call in calls:
        for name, value in call.action.arguments.items():
            if isinstance(value, str) or (isinstance(value, int) and is_name(name, value)):
                values[name].add(value)
    for read, made in reads.items():
        [(parameters, _)] = Counter(tuple(sorted(c.action.arguments)) for c in made).most_common(1)
        if set(parameters) <= values.keys():
            yield View(tool=read, parameters=parameters, arguments=parameters)
        if len(parameters) == 1:
            keys = {value for call in made for _, value in leaves(call.action.arguments)}
            for name, held in values.items():
                if name != parameters[0] and 2 * len(held & keys) >= len(held):
                    yield View(tool=read, parameters=parameters, arguments=(name,))


def _mirrors(
    reads: Sequence[Call], done: Mapping[str, Sequence[Call]], reach: Reach
) -> dict[str, dict[str, str]]:
    """The writes whose results have the fields of a read's, and the fields that hold its key."""
    records = [call.observation.value for call in reads[:50]]
    if not all(isinstance(record, dict) for record in records):
        return {}
    key = {
        name: field
        for name in reads[0].action.arguments
        for field in records[0]
        if all(
            r.get(field) == c.action.arguments.get(name, ())
            for r, c in zip(records, reads, strict=False)
        )
    }
    always = set(records[0]).intersection(*records)
    ever = set().union(*records)

    def mirrors(result: object) -> bool:
        return (
            isinstance(result, dict)
            and always <= result.keys()
            and len(result.keys() - ever) <= len(always) / 4
        )

    writers = (t for t in done if reach.effects[t] == "write" and not removes(t))
    if not key or len(always) < 2 or len(key) < len(reads[0].action.arguments):
        return {}
    return {t: key for t in writers if all(mirrors(c.observation.value) for c in done[t][:50])}


def _check_mirrors(reasoner: Reasoner, episodes: Episodes) -> None:
    """Strike out each mirror that a later read belies."""
    for _, calls in episodes:
        for index, read in enumerate(calls):
            if read.whole and (writers := reasoner.book.mirrors.get(read.tool)):
                last = reasoner.last_write(read, calls[:index])
                write = None if last is None else calls[last]
                if (
                    write
                    and reasoner.mirrored(read, write)
                    and not read.observation.matches(write.observation)
                ):
                    del writers[write.tool]
