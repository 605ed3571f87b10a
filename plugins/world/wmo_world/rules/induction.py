"""From one topic's examples to the rules that they bear out."""

from collections.abc import Sequence

from wmo_world.calls import equal, is_name
from wmo_world.json_style import JsonStyle
from wmo_world.rules.examples import Example
from wmo_world.rules.facts import AFTER, SIZE, WHOLE, Facts
from wmo_world.rules.formulas import ASKED, NO_VALUE, Formula, parts_of
from wmo_world.rules.grouping import Group, explained_groups
from wmo_world.rules.guards import MAX_CHANCE, guard_for, predicted_cases, tightened
from wmo_world.rules.rulebook import Rule

# One wrong example in this many is put down to chance, such as a timeout.
_TOLERANCE = 200
_MORE_IF_CONTESTED = 2


def induce(
    examples: Sequence[Example],
    *,
    needed: int,
    competing: Sequence[Example] | None = None,
    also_against_success: Sequence[Example] = (),
) -> list[Rule]:
    """A rule for each group of the examples that one formula explains and a guard sets apart.

    The `competing` examples, which are by default the same ones, must not contradict a rule. Nor
    must those `also_against_success`, unless it gives a failure.
    """
    if competing is None:
        competing = examples
    rules = []
    for group in explained_groups(examples):
        rule = _rule_for(group)
        checks = competing if rule.fails else [*competing, *also_against_success]
        checked = _uncontradicted(rule, group, checks)
        other_results = len(competing) - len(group.examples)
        if checked and _has_enough_evidence(checked, group, needed, other_results):
            rules.append(checked)
    return rules


def _rule_for(group: Group) -> Rule:
    first = group.examples[0]
    return Rule(
        formula=group.formula,
        is_error=first.observation.is_error,
        fails=first.failed,
        guard=guard_for(group.facts, strict=_hidden_inputs(group)),
        support=len(group.examples),
        style=JsonStyle.of(first.observation.content),
    )


def _uncontradicted(rule: Rule, group: Group, checks: Sequence[Example]) -> Rule | None:
    """The rule, with a guard that shuts out the examples that it gets wrong, if there is one."""
    in_group = set(map(id, group.examples))
    others = [example for example in checks if id(example) not in in_group]
    against = [example.situation.facts for example in others if _contradicts(example, rule)]
    if len(against) * _TOLERANCE <= len(group.examples):
        return rule
    guard = tightened(rule.guard, group.facts, against)
    return rule.model_copy(update={"guard": guard}) if guard else None


def _contradicts(example: Example, rule: Rule) -> bool:
    value = rule.apply(example.situation)
    return value is not NO_VALUE and not equal(value, example.output)


def _has_enough_evidence(rule: Rule, group: Group, needed: int, other_results: int) -> bool:
    """Whether the rule would have predicted `needed` of its examples, or more if others compete."""
    predicted = predicted_cases(rule.guard, group.facts)
    if not other_results:
        return predicted >= needed
    # A guard that would miss two in ten of its own examples shuts out one other result by chance
    # just as often, so that says nothing of the cause.
    miss_rate = 1 - predicted / len(group.examples)
    may_be_chance = miss_rate**other_results > MAX_CHANCE
    return predicted >= needed + _MORE_IF_CONTESTED and not may_be_chance


def _hidden_inputs(group: Group) -> list[str]:
    """The facts that a formula may depend on although it does not use them."""
    parts = list(parts_of(group.formula))
    paths = [part[1:] for part in parts if part[0] == "get"]
    inputs_used = {path[0] for path in paths}
    facts = _constant_records(group.facts, inputs_used) + _unread_sizes(group.facts[0], paths)
    # A constant that looks like an id may be the first of a series.
    if "count" not in inputs_used and any(map(_has_a_constant_id, parts)):
        facts.append(AFTER + "count")
    return facts


def _constant_records(cases: Sequence[Facts], inputs_used: set[str]) -> list[str]:
    """The unused records that were the same in every case. The formula may have memorised them."""
    used = {WHOLE + name for name in inputs_used}
    found = []
    for fact, value in cases[0].items():
        is_an_unused_record = fact.startswith(WHOLE) and fact not in used
        if is_an_unused_record and all(facts.get(fact) == value for facts in cases):
            found.append(fact)
    return found


def _unread_sizes(facts: Facts, paths_read: Sequence[Sequence[str]]) -> list[str]:
    """The sizes of the lists inside records that the formula does not read.

    Such a list may have a limit, or may have been the same by chance.
    """
    read = {".".join(path) for path in paths_read}
    paths = [fact.removeprefix(SIZE) for fact in facts if fact.startswith(SIZE)]
    inside_records = [path for path in paths if "." in path and not path.startswith(ASKED)]
    return [SIZE + path for path in inside_records if path not in read]


def _has_a_constant_id(formula: Formula) -> bool:
    """Whether it is an object with a fixed id, or a text with a fixed run of digits."""
    match formula:
        case ["object", _, fields]:
            return any(is_name(name, None) and part[0] == "const" for name, part in fields.items())
        case ["text", *pieces]:
            return any(piece[0] == "const" and str(piece[1]).isdigit() for piece in pieces)
    return False
