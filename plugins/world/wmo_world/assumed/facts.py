"""The facts about a write that could decide whether it is refused."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from wmo_world.assumed.cases import Case, figures_in
from wmo_world.assumed.rewording import Wording
from wmo_world.calls import is_name, leaves, words
from wmo_world.records import subject_of
from wmo_world.rules.facts import ABSENT, NUMBER, RELATION, SIGN, SIZE, STEM, VALUE, facts_of
from wmo_world.volatile import CODE, TIME, time_of

# A fact's name begins with its kind, as in a rule's guard. These kinds are added here: a word is
# in a record of prose, a record does not exist, and the same write was made before.
WORD, MISSING, AGAIN = "word ", "missing ", "again "
AGE = f"{NUMBER}days from today"

_RECORD = re.compile(r"[\w.-]*\([^)]*\)")


@dataclass(frozen=True)
class Facts:
    """`records` names those that are known, since nothing can be told of the others."""

    values: Mapping[str, Any]
    records: frozenset[str]

    def value(self, fact: str) -> Any:
        """None where it cannot be told. A tie or a word is absent only from a known record."""
        if fact in self.values:
            return self.values[fact]
        is_absent = fact.startswith((RELATION, WORD)) and self.has_records_for(fact)
        return ABSENT if is_absent or fact.startswith((MISSING, AGAIN)) else None

    def has_records_for(self, fact: str) -> bool:
        return self.records.issuperset(_RECORD.findall(fact))


def facts_about(case: Case, wording: Wording) -> Facts:
    inputs = {**case.inputs, "arguments": wording.fixed(case.call)}
    values: dict[str, Any] = {}
    for name, record in case.records.items():
        if isinstance(record, str):
            inputs[name] = {f"figure {n}": x for n, x in enumerate(figures_in(record), 1)}
            values |= {f"{WORD}{name} {word}": "yes" for word in words(CODE.sub("", record))}
    values |= {
        fact: value for fact, value in facts_of(inputs).items() if _carries_over(fact, value)
    }
    values |= dict(_days_between(case))
    values |= {MISSING + name: "yes" for name in case.missing}
    subject = subject_of(case.call)
    for old in case.history:
        if old.tool == case.call.tool and not old.failed and subject_of(old) == subject:
            values[AGAIN + old.tool] = "yes"
    return Facts(values, frozenset(case.records))


def _carries_over(fact: str, value: Any) -> bool:
    """One record's id or date says nothing of another's."""
    if fact.startswith(VALUE):
        return not is_name(fact, value) and TIME.match(value) is None
    return fact.startswith((NUMBER, SIGN, SIZE, RELATION, STEM))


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
