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
_STATES = frozenset({"status", "state", "stage", "phase"})
# A condition is believed if chance alone would fit as well at most this often.
_LUCK = 0.25
# How much likelier a state is to be the cause than a comparison is.
_COMPARISONS = 4
_FIGURES = 6


@dataclass(frozen=True)
class Condition:
    """The tool refuses, as in `refusals`, wherever the `fact` is unlike the `accepted` values."""

    fact: str
    accepted: Counter[Any]
    refusals: Sequence[tuple[Any, Case]]

    @property
    def is_a_limit(self) -> bool:
        return self.fact.startswith((NUMBER, SIZE))

    def refusal(self, facts: Facts) -> Case | None:
        """The recorded refusal that is most like this case, if this one is refused too."""
        value = _value(facts, self.fact)
        if not _is_outside(value, self.accepted, self.fact):
            return None
        if self.is_a_limit:
            top = max(self.accepted)
            side = [pair for pair in self.refusals if (pair[0] > top) == (value > top)]
            nearest = min(side, key=lambda pair: abs(pair[0] - value), default=None)
            edge = top if value > top else min(self.accepted)
            # Between the last success and the first refusal, the nearer of the two decides.
            if nearest and (
                abs(value - edge) >= abs(nearest[0] - edge)
                or abs(value - nearest[0]) <= abs(value - edge)
            ):
                return nearest[1]
            return None
        same = [case for seen, case in self.refusals if seen == value]
        only_one_was_accepted = len(self.accepted) == 1
        return same[0] if same else self.refusals[0][1] if only_one_was_accepted else None

    def can_tell(self, facts: Facts) -> bool:
        """Not without the record that the fact is about, nor for a state that it never met."""
        value = _value(facts, self.fact)
        if value is None:
            return not any(
                root in self.fact for root in _roots(self.refusals[0][1]) - facts["roots"]
            )
        return self.is_a_limit or not _is_outside(value, self.accepted, self.fact)


@dataclass(frozen=True)
class Refusals:
    """`unexplained` counts the recorded refusals that no condition accounts for."""

    conditions: Sequence[Condition]
    unexplained: int


def learn_refusals(done: Sequence[Case], refused: Sequence[Case], wording: Wording) -> Refusals:
    accepted = [facts_about(case, wording) for case in done] if refused else []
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
    return Refusals(conditions, unexplained)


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
    return facts | {"roots": _roots(case)}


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
        {name for facts in (*accepted, *(f for f, _ in refused)) for name in facts} - {"roots"}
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
        needs = re.findall(r"[\w.-]*\([^)]*\)", name)
        return ABSENT if all(root in facts["roots"] for root in needs) else None
    return None


def _is_outside(value: Any, accepted: Counter[Any], fact: str) -> bool:
    if value is None:
        return False
    if fact.startswith((NUMBER, SIZE)):
        return not min(accepted) <= value <= max(accepted)
    if fact.startswith(SIGN) and value == "0":  # a limit that is met exactly is not passed
        return "0" not in accepted and " - " not in fact
    return value not in accepted


def _roots(case: Case) -> set[str]:
    return set(case.records)


def _is_an_id(name: str, value: Any) -> bool:
    """One record's id or date says nothing of another's."""
    return name.startswith(VALUE) and (is_name(name, value) or TIME.match(value) is not None)


def _kind_of(case: Case) -> str:
    """The wording of a refusal, less its numbers and the arguments that it repeats."""
    text = case.call.result[:300]
    for value in sorted(case.call.values, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text) if len(value) > 2 else text
    return CODE.sub("", text)
