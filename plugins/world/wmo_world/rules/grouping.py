"""Sort examples into groups, and ever finer ones, until one formula fits each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wmo_world.calls import equal, leaves, without_values
from wmo_world.rules.examples import Example
from wmo_world.rules.facts import Facts
from wmo_world.rules.fitting import fit
from wmo_world.rules.formulas import ASKED, Formula, fits
from wmo_world.rules.numerals import NUMBER

# Examples with equal values of it go into one group.
Criterion = Callable[[Example], Hashable]

_MOST_GROUPS = 12
_FITTED_AT_FIRST = 40
_ATTEMPTS = 4
_ADDED_EACH_ATTEMPT = 5


@dataclass(frozen=True)
class Group:
    """Examples, and the formula that gives all their results."""

    examples: Sequence[Example]
    formula: Formula

    @cached_property
    def facts(self) -> list[Facts]:
        return [example.situation.facts for example in self.examples]


def explained_groups(examples: Sequence[Example]) -> Iterator[Group]:
    for part in _split(examples, _kind_of_result):
        yield from _explained(part, finer=[_change, _call_number])


def _explained(examples: Sequence[Example], finer: Sequence[Criterion]) -> Iterator[Group]:
    """The examples as one group if a formula fits them, and else the groups among their parts."""
    if formula := _formula_for(examples):
        yield Group(examples, formula)
        return
    for index, criterion in enumerate(finer):
        parts = _split(examples, criterion)
        if parts != [examples]:
            for part in parts:
                yield from _explained(part, finer[index + 1 :])
            return


def _split(examples: Sequence[Example], criterion: Criterion) -> list[list[Example]]:
    """The largest parts. A single example is no evidence, and is left out."""
    parts = defaultdict(list)
    for example in examples:
        parts[criterion(example)].append(example)
    largest = sorted(parts.values(), key=len, reverse=True)[:_MOST_GROUPS]
    return [part for part in largest if len(part) >= 2]


def _formula_for(examples: Sequence[Example]) -> Formula | None:
    """Fit a few examples, try the rest, and fit again with those that it missed."""
    cases = [(example.situation.inputs, example.output) for example in examples]
    fitted = cases[:_FITTED_AT_FIRST]
    for _ in range(_ATTEMPTS):
        formula = fit(fitted)
        if formula is None:
            return None
        missed = [case for case in cases if not fits(formula, [case])]
        if not missed:
            return formula
        fitted = missed[:_ADDED_EACH_ATTEMPT] + fitted
    return None


def _kind_of_result(example: Example) -> Hashable:
    """Successes are taken together at first, and failures by their wording."""
    return example.observation.is_error, _wording(example) if example.failed else None


def _change(example: Example) -> Hashable:
    """How the output differs from the record that it was made from, or else its form."""
    new = example.output
    old = _record_like(example)
    if equal(old, new):
        return None
    if isinstance(new, str):
        return _wording(example)
    if old is None:
        return tuple(new) if isinstance(new, dict) else len(new)
    if isinstance(new, list):
        return _growth(old, new)
    changed = [field for field in new if old.get(field) != new[field]]
    return tuple((field, _growth(old.get(field), new[field])) for field in changed)


def _call_number(example: Example) -> Hashable:
    """Which call of its tool this was: the first may get one id, and the second another."""
    return example.situation.inputs.get("count")


def _record_like(example: Example) -> Any:
    """The first record among the inputs that has the output's type, if there is one."""
    for name, value in example.situation.inputs.items():
        if name not in (*ASKED, "result") and type(value) is type(example.output):
            return value
    return None


def _growth(old: Any, new: Any) -> str:
    if not isinstance(old, list | dict) or not isinstance(new, list | dict):
        return ""
    if len(new) == len(old):
        return "changed"
    return "longer" if len(new) > len(old) else "shorter"


def _wording(example: Example) -> str:
    """The text less its numbers and the values that it echoes."""
    content = example.observation.content
    inputs = leaves(dict(example.situation.inputs))
    values = {value for _, value in inputs if isinstance(value, str) and value != content}
    return NUMBER.sub("", without_values(content[:300], values))
