"""Learn when a tool refuses: a fact that held in its refusals, and in none of its successes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wmo_world.assumed.cases import Case
from wmo_world.assumed.facts import AGAIN, AGE, MISSING, WORD, Facts, facts_about
from wmo_world.assumed.rewording import Wording
from wmo_world.calls import mentions, words
from wmo_world.records import subject_of
from wmo_world.rules.facts import NUMBER, RELATION, SIGN, SIZE, STEM, VALUE
from wmo_world.volatile import CODE

Refused = Sequence[tuple[Facts, Case]]

_STATES = frozenset({"status", "state", "stage", "phase"})
# A condition is believed if chance alone would fit as well at most this often.
_LUCK = 0.25
# How much likelier a state is to be the cause than a comparison is.
_COMPARISONS = 4
_FROM_A_LIST = re.compile(rf"{RELATION}arguments\.\w+ in (?!arguments).*\)\..*")
_FROM_ITS_RECORD = re.compile(rf"{RELATION}arguments\.(\w+) is (?!arguments).*\)\.\1")
_MANY_SUCCESSES, _SOME_SUCCESSES = 8, 5


@dataclass(frozen=True)
class Condition:
    """The tool refuses wherever the `fact` is unlike the `accepted` values.

    `refusals` are the recorded ones that show it, each with the value that the fact had. It is
    `partial` if other refusals in the same words had an accepted value.
    """

    fact: str
    accepted: Counter[Any]
    refusals: Sequence[tuple[Any, Case]]
    partial: bool

    @property
    def is_a_limit(self) -> bool:
        return self.fact.startswith((NUMBER, SIZE))

    def shown_by(self, facts: Facts) -> list[Case]:
        """The recorded refusals with these very facts, or on the same side of a limit."""
        value = facts.value(self.fact)
        if not _is_outside(value, self.accepted, self.fact):
            return []
        if self.is_a_limit:
            # A limit that explains only some refusals stands in for a cause that was not found.
            return [] if self.partial else self._past_the_limit(value)
        return [case for seen, case in self.refusals if seen == value]

    def implied_by(self, facts: Facts) -> list[Case]:
        """Where only one state was ever accepted, a new one is refused as the others were."""
        is_new = _is_outside(facts.value(self.fact), self.accepted, self.fact)
        applies = is_new and not self.is_a_limit and len(self.accepted) == 1
        return [case for _, case in self.refusals if applies]

    def is_clear(self, facts: Facts) -> bool:
        """Whether it is known not to hold. That takes its record, and a state that it has met."""
        value = facts.value(self.fact)
        if value is None:
            return facts.has_records_for(self.fact)
        if not _is_outside(value, self.accepted, self.fact):
            return True
        return self.is_a_limit and not self._past_the_limit(value)

    def _past_the_limit(self, value: float) -> list[Case]:
        """The limit is taken to lie halfway between the last success and the first refusal."""
        top, bottom = max(self.accepted), min(self.accepted)
        edge = top if value > top else bottom
        on_this_side = [pair for pair in self.refusals if (pair[0] > top) == (value > top)]
        first = min((abs(seen - edge) for seen, _ in on_this_side), default=math.inf)
        return [case for _, case in on_this_side if 2 * abs(value - edge) >= first]


@dataclass(frozen=True)
class Refusals:
    """`choices` are facts that held in every success: that an argument was picked from a list, or
    that it repeated a record's field of the same name."""

    conditions: Sequence[Condition]
    choices: Sequence[str]

    def like(self, facts: Facts) -> list[Case]:
        """The recorded refusals that a call with these facts would share, if any."""
        shown = (condition.shown_by(facts) for condition in self.conditions)
        implied = (condition.implied_by(facts) for condition in self.conditions)
        return next(filter(None, shown), None) or next(filter(None, implied), [])

    def can_rule_out(self, facts: Facts) -> bool:
        """Whether a call that meets no condition may be taken to succeed."""
        is_on_offer = all(facts.value(choice) in ("yes", None) for choice in self.choices)
        return is_on_offer and all(condition.is_clear(facts) for condition in self.conditions)


def learn_refusals(done: Sequence[Case], refused: Sequence[Case], wording: Wording) -> Refusals:
    accepted = [facts_about(case, wording) for case in done]
    kinds: dict[str, list[tuple[Facts, Case]]] = defaultdict(list)
    for case in refused:
        kinds[_kind_of(case)].append((facts_about(case, wording), case))
    conditions = []
    for left in sorted(kinds.values(), key=len, reverse=True):
        whole_kind = left
        while left and (condition := _likeliest(accepted, left, whole_kind)):
            conditions.append(condition)
            covered = {id(case) for _, case in condition.refusals}
            left = [pair for pair in left if id(pair[1]) not in covered]
    return Refusals(conditions, _choices(accepted))


def _likeliest(accepted: Sequence[Facts], left: Refused, whole_kind: Refused) -> Condition | None:
    """The condition that is least likely to fit the refusals that are `left` by luck."""
    every = [*accepted, *(facts for facts, _ in left)]
    names = sorted({name for facts in every for name in facts.values})
    options = []
    for name in names:
        seen = Counter(value for facts in accepted if (value := facts.value(name)) is not None)
        told = _told(name, left)
        covered = [(value, case) for value, case in told if seen and _is_outside(value, seen, name)]
        if covered:
            partial = len(covered) < len(_told(name, whole_kind))
            condition = Condition(name, seen, covered, partial)
            options.append((_luck(condition, told) * _rivals(condition, len(names)), condition))
    luck, best = min(options, key=lambda option: option[0], default=(1.0, None))
    return best if luck <= _LUCK else None


def _told(fact: str, refused: Refused) -> list[tuple[Any, Case]]:
    """The refusals in which the fact is known, each with its value."""
    return [(value, case) for facts, case in refused if (value := facts.value(fact)) is not None]


def _luck(condition: Condition, told: Sequence[tuple[Any, Case]]) -> float:
    """The chance that so many refusals would have had a value that no success had."""
    # Refusals of one record share all its quirks, so they count once.
    covered = len({subject_of(case.call) or id(case) for _, case in condition.refusals})
    tried = len({subject_of(case.call) or id(case) for _, case in told})
    seen = condition.accepted
    rare = 2 if condition.is_a_limit else 1 + sum(count == 1 for count in seen.values())
    return math.comb(tried, covered) * min(1.0, rare / (seen.total() + 1)) ** covered


def _rivals(condition: Condition, facts: int) -> int:
    """Among how many equally likely causes this one was picked."""
    fact, (value, case) = condition.fact, condition.refusals[0]
    last_word, said = "".join(words(fact)[-1:]), case.call.result.lower()
    is_named = len(last_word) > 3 and mentions(said, last_word)
    if fact.startswith(WORD):
        return 1 if is_named and value == "yes" else facts
    is_quoted = isinstance(value, str) and len(value) > 3 and mentions(said, value.lower())
    is_a_state = fact.startswith(VALUE) and (last_word in _STATES or value in ("True", "False"))
    if is_a_state or is_quoted or fact.startswith((MISSING, AGAIN)):
        return 1
    return _COMPARISONS if is_named or fact.startswith((SIGN, RELATION, STEM, AGE)) else facts


def _choices(accepted: Sequence[Facts]) -> list[str]:
    ties = Counter(name for facts in accepted for name in facts.values)
    return [
        name
        for name, count in sorted(ties.items())
        if (count >= _MANY_SUCCESSES and _FROM_A_LIST.fullmatch(name))
        or (count >= _SOME_SUCCESSES and _FROM_ITS_RECORD.fullmatch(name))
        if all(facts.value(name) in ("yes", None) for facts in accepted)
    ]


def _is_outside(value: Any, accepted: Counter[Any], fact: str) -> bool:
    if value is None:
        return False
    if fact.startswith((NUMBER, SIZE)):
        return not min(accepted) <= value <= max(accepted)
    if fact.startswith(SIGN) and value == "0":  # a limit that is met exactly is not passed
        return "0" not in accepted and " - " not in fact
    return value not in accepted


def _kind_of(case: Case) -> str:
    """The wording of a refusal, less its numbers and the arguments that it repeats."""
    text = case.call.result[:300]
    for value in sorted(case.call.values, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text) if len(value) > 2 else text
    return CODE.sub("", text)
