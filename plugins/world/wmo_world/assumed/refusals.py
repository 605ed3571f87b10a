"""Learn when a tool refuses: a fact that held in its refusals, and in none of its successes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from wmo_world.assumed.cases import Case
from wmo_world.assumed.rewording import Wording
from wmo_world.calls import is_name, leaves, mentions, words
from wmo_world.rules.fitting import NUMBER as NUMERAL
from wmo_world.rules.fitting import number_in
from wmo_world.rules.guards import ABSENT, NUMBER, SIGN, SIZE, STEM, TIE, VALUE, facts_of
from wmo_world.volatile import CODE, TIME, time_of

Facts = Mapping[str, Any]

WORD, MISSING, AGAIN = "word ", "missing ", "again "
_KNOWN = "records that are known"
_STATES = frozenset({"status", "state", "stage", "phase"})
# A condition is believed if chance alone would fit as well at most this often.
_LUCK = 0.25
# How much likelier a state is to be the cause than a comparison is.
_COMPARISONS = 4
_FIGURES = 6
_FROM_A_LIST = re.compile(rf"{TIE}arguments\.\w+ in (?!arguments).*\)\..*")
_MANY = 8


@dataclass(frozen=True)
class Condition:
    """The tool refuses wherever the `fact` is unlike the `accepted` values.

    `refusals` are the recorded ones that show it, each with the value that the fact had.
    """

    fact: str
    accepted: Counter[Any]
    refusals: Sequence[tuple[Any, Case]]

    @property
    def is_a_limit(self) -> bool:
        return self.fact.startswith((NUMBER, SIZE))

    def refusals_like(self, facts: Facts) -> list[Case]:
        """The recorded refusals that a call with these facts would share, if any."""
        value = _value(facts, self.fact)
        if not _is_outside(value, self.accepted, self.fact):
            return []
        if self.is_a_limit:
            return self._past_the_limit(value)
        same = [case for seen, case in self.refusals if seen == value]
        only_one_was_accepted = len(self.accepted) == 1
        return same or [case for _, case in self.refusals if only_one_was_accepted]

    def is_clear(self, facts: Facts) -> bool:
        """Whether it is known not to hold. That takes its record, and a state that it has met."""
        value = _value(facts, self.fact)
        if value is None:
            return _has_records_for(facts, self.fact)
        return self.is_a_limit or not _is_outside(value, self.accepted, self.fact)

    def _past_the_limit(self, value: float) -> list[Case]:
        """The limit is taken to lie halfway between the last success and the first refusal."""
        top, bottom = max(self.accepted), min(self.accepted)
        edge = top if value > top else bottom
        on_this_side = [pair for pair in self.refusals if (pair[0] > top) == (value > top)]
        first = min((abs(seen - edge) for seen, _ in on_this_side), default=math.inf)
        return [case for _, case in on_this_side if 2 * abs(value - edge) >= first]


@dataclass(frozen=True)
class Refusals:
    """`unexplained` counts the recorded refusals that no condition accounts for.

    `choices` are the facts that an argument was picked from a list, and that held in every success.
    """

    conditions: Sequence[Condition]
    unexplained: int
    choices: Sequence[str]

    def can_rule_out(self, facts: Facts) -> bool:
        """Whether a call that meets no condition may be taken to succeed."""
        is_on_offer = all(_value(facts, choice) in ("yes", None) for choice in self.choices)
        return is_on_offer and all(condition.is_clear(facts) for condition in self.conditions)


def learn_refusals(done: Sequence[Case], refused: Sequence[Case], wording: Wording) -> Refusals:
    accepted = [facts_about(case, wording) for case in done]
    kinds: dict[str, list[tuple[Facts, Case]]] = defaultdict(list)
    for case in refused:
        kinds[_kind_of(case)].append((facts_about(case, wording), case))
    conditions, unexplained = [], 0
    for left in sorted(kinds.values(), key=len, reverse=True):
        while left and (condition := _likeliest(accepted, left)):
            conditions.append(condition)
            covered = {id(case) for _, case in condition.refusals}
            left = [pair for pair in left if id(pair[1]) not in covered]
        unexplained += len(left)
    return Refusals(conditions, unexplained, _choices(accepted))


def _choices(accepted: Sequence[Facts]) -> list[str]:
    ties = Counter(name for facts in accepted for name in facts if _FROM_A_LIST.fullmatch(name))
    return [
        name
        for name, count in sorted(ties.items())
        if count >= _MANY and all(_value(facts, name) in ("yes", None) for facts in accepted)
    ]


def facts_about(case: Case, wording: Wording) -> Facts:
    """The facts that a rule's guard sees, and ages, words of prose, and what came before."""
    inputs = {**case.inputs, "arguments": wording.fixed(case.call)}
    facts: dict[str, Any] = {}
    for root, record in case.records.items():
        if isinstance(record, str):
            plain = TIME.sub("", record)
            figures = NUMERAL.findall(CODE.sub(lambda c: c[0] if c[0][0].isdigit() else "", plain))
            inputs[root] = {
                f"figure {n}": number_in(f) for n, f in enumerate(figures[:_FIGURES], 1)
            }
            facts |= {f"{WORD}{root} {word}": "yes" for word in words(CODE.sub("", plain))}
    facts |= {
        name: value
        for name, value in facts_of(inputs).items()
        if name.startswith((VALUE, NUMBER, SIGN, SIZE, TIE, STEM)) and not _is_an_id(name, value)
    }
    facts |= dict(_days_between(case))
    facts |= {MISSING + root: "yes" for root in case.missing}
    for old in case.history:
        subject = next(iter(case.call.names), None)
        if old.tool == case.call.tool and not old.failed and subject in old.names:
            facts[AGAIN + old.tool] = "yes"
    return facts | {_KNOWN: set(case.records)}


def _days_between(case: Case) -> Iterator[tuple[str, float]]:
    """How far each date lies from today, and from each date in the arguments."""
    dates = {"today": case.now.replace(hour=0, minute=0, second=0)} if case.now else {}
    for root, value in case.inputs.items():
        for field, text in leaves(value):
            for place, found in enumerate(TIME.findall(str(text))[:2]):
                if time := time_of(found[:10]):
                    dates.setdefault(f"{root}.{field}{place or ''}", time)
    for (one, early), (other, late) in permutations(dates.items(), 2):
        if one == "today" or (one.startswith("arguments") and other != "today"):
            yield f"{NUMBER}days from {one} to {other}", (late - early).days


def _likeliest(
    accepted: Sequence[Facts], refused: Sequence[tuple[Facts, Case]]
) -> Condition | None:
    names = sorted(
        {name for facts in (*accepted, *(f for f, _ in refused)) for name in facts} - {_KNOWN}
    )
    best: tuple[float, Condition] | None = None
    for name in names:
        values = (_value(facts, name) for facts in accepted)
        seen = Counter(value for value in values if value is not None)
        told = [(v, case) for facts, case in refused if (v := _value(facts, name)) is not None]
        covered = [(value, case) for value, case in told if seen and _is_outside(value, seen, name)]
        if not covered:
            continue
        condition = Condition(name, seen, covered)
        # How often a success would have had a value that no other success had.
        rare = 2 if condition.is_a_limit else 1 + sum(count == 1 for count in seen.values())
        chance = min(1.0, rare / (seen.total() + 1))
        luck = math.comb(len(told), len(covered)) * chance ** len(covered)
        luck *= _rivals(condition, len(names))
        if luck <= _LUCK and (best is None or luck < best[0]):
            best = luck, condition
    return best[1] if best else None


def _rivals(condition: Condition, facts: int) -> int:
    """Among how many equally likely causes this one was picked."""
    value, case = condition.refusals[0]
    last_word = "".join(words(condition.fact)[-1:])
    said = case.call.result.lower()
    is_named = len(last_word) > 3 and last_word in said and not condition.fact.startswith(WORD)
    is_quoted = isinstance(value, str) and len(value) > 3 and mentions(said, value.lower())
    if condition.fact.startswith(WORD):
        is_quoted = value == "yes" and len(last_word) > 3 and mentions(said, last_word)
    is_a_state = condition.fact.startswith(VALUE) and (
        last_word in _STATES or value in ("True", "False")
    )
    if is_a_state or is_quoted or condition.fact.startswith((MISSING, AGAIN)):
        return 1
    if is_named or condition.fact.startswith((SIGN, TIE, STEM, f"{NUMBER}days from today")):
        return _COMPARISONS
    return facts


def _value(facts: Facts, name: str) -> Any:
    """None where it cannot be told. A tie or a word is absent only from a record that is known."""
    if name in facts:
        return facts[name]
    if name.startswith((MISSING, AGAIN)):
        return ABSENT
    if name.startswith((TIE, WORD)):
        return ABSENT if _has_records_for(facts, name) else None
    return None


def _has_records_for(facts: Facts, name: str) -> bool:
    return all(root in facts[_KNOWN] for root in re.findall(r"[\w.-]*\([^)]*\)", name))


def _is_outside(value: Any, accepted: Counter[Any], fact: str) -> bool:
    if value is None:
        return False
    if fact.startswith((NUMBER, SIZE)):
        return not min(accepted) <= value <= max(accepted)
    if fact.startswith(SIGN) and value == "0":  # a limit that is met exactly is not passed
        return "0" not in accepted and " - " not in fact
    return value not in accepted


def _is_an_id(name: str, value: Any) -> bool:
    """One record's id or date says nothing of another's."""
    return name.startswith(VALUE) and (is_name(name, value) or TIME.match(value) is not None)


def _kind_of(case: Case) -> str:
    """The wording of a refusal, less its numbers and the arguments that it repeats."""
    text = case.call.result[:300]
    for value in sorted(case.call.values, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text) if len(value) > 2 else text
    return CODE.sub("", text)
