"""Learn when a tool refuses: a fact that held in its refusals, and in none of its successes.

Refusals are grouped by their wording. For each group, the feature that explains it with the least
chance of a coincidence becomes a condition, and so on for the refusals that it leaves unexplained.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wmo_world.assumed.analogy import RecordedValue
from wmo_world.assumed.cases import Case
from wmo_world.assumed.conditions import RefusalCondition, is_unlike
from wmo_world.assumed.fact_names import record_relation
from wmo_world.assumed.facts import AGAIN, MISSING, WORD, Feature, WriteFacts, facts_about
from wmo_world.assumed.rewording import CallNormaliser
from wmo_world.calls import last_word, mentions, without_values
from wmo_world.records import subject_of
from wmo_world.rules.facts import RELATION, SIGN, STEM, VALUE
from wmo_world.volatile import CODE

_STATE_FIELDS = frozenset({"status", "state", "stage", "phase"})
# A condition is believed if chance alone would fit as well at most this often.
_MAX_CHANCE = 0.25
# How much likelier a state is to be the cause than a comparison is.
_COMPARISON_PENALTY = 4
# The successes that it takes to believe that an argument must be picked from a record's list, or
# must repeat a record's field.
_SUCCESSES_FOR_A_LIST = 8
_SUCCESSES_FOR_A_FIELD = 5


class _Refusal(NamedTuple):
    case: Case
    facts: WriteFacts


@dataclass(frozen=True)
class Refusals:
    """What is known of when one tool refuses.

    `preconditions` held in every success: that an argument was picked from a record's list, or
    that it repeated a record's field of the same name.
    """

    conditions: Sequence[RefusalCondition]
    preconditions: Sequence[Feature]

    def like(self, facts: WriteFacts) -> list[Case]:
        """The recorded refusals that a call with these facts would share, if any."""
        for condition in self.conditions:
            if cases := condition.matching_refusals(facts):
                return cases
        for condition in self.conditions:
            if cases := condition.implied_refusals(facts):
                return cases
        return []

    def can_rule_out(self, facts: WriteFacts) -> bool:
        """Whether a call that meets no condition may be taken to succeed."""
        if not all(_may_hold(feature, facts) for feature in self.preconditions):
            return False
        return all(condition.is_ruled_out(facts) for condition in self.conditions)


def learn_refusals(
    succeeded: Sequence[Case], refused: Sequence[Case], normaliser: CallNormaliser
) -> Refusals:
    successes = [facts_about(case, normaliser) for case in succeeded]
    by_wording: dict[str, list[_Refusal]] = defaultdict(list)
    for case in refused:
        by_wording[_wording_of(case)].append(_Refusal(case, facts_about(case, normaliser)))
    conditions = []
    for group in sorted(by_wording.values(), key=len, reverse=True):
        conditions += _conditions_explaining(group, successes)
    return Refusals(conditions, _preconditions(successes))


def _wording_of(refusal: Case) -> str:
    """The text of a refusal, less its numbers and the arguments that it repeats."""
    arguments = [value for value in refusal.call.values if len(value) > 2]
    return CODE.sub("", without_values(refusal.call.result[:300], arguments))


def _conditions_explaining(
    group: Sequence[_Refusal], successes: Sequence[WriteFacts]
) -> list[RefusalCondition]:
    """Conditions for refusals of one wording, until all are explained or none can be believed."""
    conditions = []
    unexplained = group
    while unexplained:
        condition = _likeliest_condition(unexplained, group, successes)
        if condition is None:
            break
        conditions.append(condition)
        explained = {id(refusal.case) for refusal in condition.refusals}
        unexplained = [refusal for refusal in unexplained if id(refusal.case) not in explained]
    return conditions


def _likeliest_condition(
    unexplained: Sequence[_Refusal], group: Sequence[_Refusal], successes: Sequence[WriteFacts]
) -> RefusalCondition | None:
    """The condition that is least likely to fit by chance, if that is unlikely enough."""
    features: set[Feature] = set()
    for facts in [*successes, *(refusal.facts for refusal in unexplained)]:
        features.update(facts.values)

    best, least_chance = None, math.inf
    for feature in sorted(features):
        values = (facts.value(feature) for facts in successes)
        accepted = Counter(value for value in values if value is not None)
        if not accepted:
            continue
        known = _known_values(feature, unexplained)
        explained = [refusal for refusal in known if is_unlike(accepted, refusal.value, feature)]
        if not explained:
            continue
        partial = len(explained) < len(_known_values(feature, group))
        condition = RefusalCondition(feature, accepted, explained, partial)
        chance = _chance_of_fitting(condition, known) * _penalty(condition, len(features))
        if chance < least_chance:
            best, least_chance = condition, chance
    return best if least_chance <= _MAX_CHANCE else None


def _known_values(feature: Feature, refusals: Sequence[_Refusal]) -> list[RecordedValue]:
    """The refusals in which the feature is known, each with its value."""
    known = []
    for case, facts in refusals:
        value = facts.value(feature)
        if value is not None:
            known.append(RecordedValue(case, value))
    return known


def _chance_of_fitting(condition: RefusalCondition, known: Sequence[RecordedValue]) -> float:
    """The chance that so many of the `known` refusals would have a value that no success had."""
    accepted = condition.accepted
    if condition.feature.is_numeric:
        ways_to_be_new = 2  # above all the successes, or below them
    else:
        # As in the Good-Turing estimate, values that were seen once show how often one is new.
        seen_once = [value for value, count in accepted.items() if count == 1]
        ways_to_be_new = 1 + len(seen_once)
    chance_of_a_new_value = min(1.0, ways_to_be_new / (accepted.total() + 1))
    explained = _count_records(condition.refusals)
    return math.comb(_count_records(known), explained) * chance_of_a_new_value**explained


def _count_records(refusals: Sequence[RecordedValue]) -> int:
    """Refusals of one record share all its quirks, so they count once."""
    return len({subject_of(case.call) or id(case) for case, _ in refusals})


def _penalty(condition: RefusalCondition, features: int) -> int:
    """Among how many equally likely causes this one was picked, as in a Bonferroni correction.

    A status, or a value that the refusal quotes, is the first cause that anyone would suspect. Most
    features are just one among all the `features`.
    """
    feature = condition.feature
    case, value = condition.refusals[0]
    message = case.call.result.lower()
    field = last_word(feature.subject)
    is_named = len(field) > 3 and mentions(message, field)
    if feature.kind == WORD:
        return 1 if is_named and value == "yes" else features

    is_quoted = isinstance(value, str) and len(value) > 3 and mentions(message, value.lower())
    is_a_state = feature.kind == VALUE and (field in _STATE_FIELDS or value in ("True", "False"))
    if is_a_state or is_quoted or feature.kind in (MISSING, AGAIN):
        return 1
    if is_named or feature.is_an_age or feature.kind in (SIGN, RELATION, STEM):
        return _COMPARISON_PENALTY
    return features


def _preconditions(successes: Sequence[WriteFacts]) -> list[Feature]:
    """The relations between an argument and a record that many successes had, and none lacked."""
    relations: Counter[Feature] = Counter()
    for facts in successes:
        relations.update(feature for feature in facts.values if feature.kind == RELATION)
    preconditions = []
    for relation, count in sorted(relations.items()):
        if _is_seen_enough(relation, count) and all(_may_hold(relation, one) for one in successes):
            preconditions.append(relation)
    return preconditions


def _is_seen_enough(feature: Feature, successes: int) -> bool:
    """Whether a relation is of a kind that tools demand, and enough successes had it."""
    relation = record_relation(feature.subject)
    if relation is None:
        return False
    if relation.is_membership:  # the seat is among the flight's seats
        return successes >= _SUCCESSES_FOR_A_LIST
    if relation.is_with_its_namesake:  # the owner is the pet's owner
        return successes >= _SUCCESSES_FOR_A_FIELD
    return False


def _may_hold(relation: Feature, facts: WriteFacts) -> bool:
    return facts.value(relation) in ("yes", None)
