"""Learn a rulebook from episodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from wmo_world.calls import Call, digest, leaves
from wmo_world.recorded import RecordedRung
from wmo_world.recording import Learned
from wmo_world.rules.facts import shape_of
from wmo_world.rules.formulas import parts_of, written
from wmo_world.rules.induction import Example, Rule, Situation, induce
from wmo_world.rules.rulebook import Rulebook, Topic
from wmo_world.rules.state import Reasoner
from wmo_world.rules.views import check_mirrors, mirrors_of, views_of
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import creates

Episodes = Sequence[TraceCalls]

_STEPS_OF_AN_EPISODE = 100
_EXAMPLES_OF_A_TOOL = 300
_MANY = 6
_CALCULATIONS = ("calculate", "+", "-", "*", "/", "upper", "lower", "count")
_BLIND = re.compile(" is (named|unseen|malformed)")
_TOKEN = re.compile(r"[\w@#][\w@#./-]*\w|\w")


def learn_rules(episodes: Episodes, recorded: RecordedRung) -> Rulebook:
    dependencies = recorded.learned.dependencies
    episodes = [TraceCalls(group, calls[:_STEPS_OF_AN_EPISODE]) for group, calls in episodes]
    done: dict[str, list[Call]] = defaultdict(list)
    for call in {c.outcome: c for _, calls in episodes for c in calls if c.is_reliable}.values():
        if not call.failed:
            done[call.tool].append(call)
    steady = {
        t for t in done if dependencies.effects[t] == "read" and t not in recorded.learned.restless
    }
    reads = {tool: done[tool] for tool in sorted(steady, key=lambda tool: (-len(done[tool]), tool))}
    named = _groups_naming(episodes)
    book = Rulebook(
        views={
            t: views_of(t, done.get(t, []), reads, dependencies)
            for t in dependencies.effects
            if t and t not in dependencies.program_tools
        },
        shapes={
            t: {shape_of(v) for c in reads[t] for _, v in leaves(c.action.arguments)} for t in reads
        },
        names=set(named),
        mirrors={tool: mirrors_of(calls, done, dependencies) for tool, calls in reads.items()},
    )
    check_mirrors(Reasoner(book, recorded), episodes)
    # Rules tell what records were in between, which yields more examples, and a test of the rules.
    examples: dict[Topic, list[Example]] = {}
    rules: dict[Topic, list[Rule]] = {}
    for _ in range(3):
        known = {topic[:2] for topic in rules if topic.after and rules[topic]}
        earlier, examples = examples, _examples(Reasoner(book, recorded), episodes, named)
        rules = {topic: rules[topic] for topic in examples if earlier.get(topic) == examples[topic]}
        for topic in sorted(examples.keys() - rules.keys()):  # a topic before those that extend it
            settled = any(_settles(other, topic, rules[other], examples[other]) for other in rules)
            rules[topic] = [] if settled else _rules(topic, examples, recorded.learned)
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
    start = f"{topic.given}, " if topic.given else ""
    narrower = topic[:2] == wider[:2] and wider.given.startswith(start)
    return narrower and not topic.after and sum(rule.support for rule in rules) == len(examples)


def _rules(
    topic: Topic, examples: Mapping[Topic, Sequence[Example]], learned: Learned
) -> list[Rule]:
    if topic.after:
        return _rules_after_write(topic, examples[topic])
    if learned.dependencies.effects[topic.tool] == "read":
        rules = _rules_of_read(topic, examples[topic])
        return [r for r in rules if r.fails or topic.given or _works_it_out(r, learned.drifts)]
    return _rules_of_write(topic, examples)


def _works_it_out(rule: Rule, drifts: bool) -> bool:
    """Whether a read's rule does more than repeat what its examples happened to find.

    A search that always found one article has no rule. Nor has a record whose fields were alike so
    far, where records drift.
    """
    operators = {part[0] for part in parts_of(rule.formula)}
    return not operators.isdisjoint(_CALCULATIONS if drifts else {"get"})


def _rules_after_write(topic: Topic, ours: Sequence[Example]) -> list[Rule]:
    if topic.given.endswith("before"):
        # A write may change a record only now and then, so "no change" takes more proving.
        found = induce(ours, ours, [], 2)
        return [r for r in found if r.support >= _MANY or written(r.formula) != "before"]
    # To do without what the record was before, a rule must explain every example.
    found = induce(ours, ours, [], 3)
    return [r for r in found if r.support == len(ours) and not isinstance(ours[0].output, list)]


def _rules_of_read(topic: Topic, ours: Sequence[Example]) -> list[Rule]:
    if f"{topic.tool}(" in topic.given:  # of a key that it never saw, a read can only say so
        return list(induce([example for example in ours if example.failed], ours, [], 3))
    # A read tells what its arguments do not. So it has one formula for all its successes or none,
    # and having found nothing so far is no reason to believe that there is nothing to find.
    successes = sum(not example.failed for example in ours)
    if all(example.output in ([], {}, "") for example in ours) or _BLIND.search(topic.given):
        return []
    return [r for r in induce(ours, ours, [], 3) if r.fails or r.support == successes]


def _rules_of_write(topic: Topic, examples: Mapping[Topic, Sequence[Example]]) -> list[Rule]:
    ours = examples[topic]
    if not _BLIND.search(topic.given):
        return list(induce(ours, ours, [], 2))
    # An unseen record may be like any whose name alone was known, and so may fail as they did.
    likewise = topic._replace(given=_BLIND.sub(" is named", topic.given))
    # A read that found records under new keys shows that a new key is no missing one.
    unbounded = any(
        not example.failed
        for read in re.findall(r"([^\s(]+)\([^)]*\) is unseen", topic.given)
        for other in examples
        if other.tool == read and other.given.endswith("is unseen")
        for example in examples[other]
    )
    kinds = [example for example in ours if not (unbounded and example.failed)]
    found = induce(kinds, ours, examples.get(likewise, []), 3)
    return [rule for rule in found if rule.fails or rule.support >= _MANY]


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
            if not call.is_reliable or call.tool not in reasoner.book.views:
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
            if (last := reasoner.last_write(call, history)) is not None and history[
                last
            ].is_reliable:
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
