"""From examples to the rules that they bear out."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from wmo_core import Observation
from wmo_world.calls import equal, is_failure, leaves, value_of
from wmo_world.rules.fitting import NUMBER, fit
from wmo_world.rules.formulas import NO_VALUE, Formula, Inputs, result_of
from wmo_world.rules.guards import (
    AFTER,
    TIE,
    Facts,
    Guard,
    facts_of,
    foreseen,
    guard_for,
    tightened,
)

# One wrong example in this many is put down to chance, such as a timeout.
_TOLERANCE = 200
_FITTED = 40


@dataclass(frozen=True)
class Situation:
    """`inputs` are what a formula may use. `history` holds facts about the episode's writes."""

    inputs: Inputs
    history: Facts

    @cached_property
    def facts(self) -> Facts:
        return facts_of({k: v for k, v in self.inputs.items() if k != "count"}) | dict(self.history)


@dataclass(frozen=True)
class Example:
    situation: Situation
    observation: Observation

    @cached_property
    def output(self) -> Any:
        return content_of(self.observation)

    @property
    def failed(self) -> bool:
        return is_failure(self.observation)


class Rule(BaseModel):
    formula: Formula
    is_error: bool
    guard: Guard
    support: int

    def apply(self, situation: Situation) -> Any:
        if not self.guard.admits(situation.facts):
            return NO_VALUE
        return result_of(self.formula, situation.inputs)


def content_of(observation: Observation) -> Any:
    """An object or an array, or else text."""
    value = value_of(observation.content)
    return value if isinstance(value, dict | list) else observation.content


def induce(examples: Sequence[Example], rivals: Sequence[Example], needed: int) -> Iterator[Rule]:
    """A rule for each kind of result that one formula explains and a guard sets apart.

    It must have foreseen `needed` examples, and more where other kinds of result compete. No
    example may contradict it, and no one of the `rivals`.
    """
    for kind, formula in _explained(examples, (_outline, _change, _count)):
        cases = [example.situation.facts for example in kind]
        # A constant that looks like an id may be the first of a series.
        serial = re.search(r'"const", "?[^"\]]*\d', json.dumps(formula)) or "count" in str(formula)
        guard = guard_for(
            cases, [AFTER + "count"] if serial and "count" not in str(formula) else []
        )
        rule = Rule(
            formula=formula, is_error=kind[0].observation.is_error, guard=guard, support=len(kind)
        )
        ours = set(map(id, kind))
        others = [example for example in (*examples, *rivals) if id(example) not in ours]
        against = [example.situation.facts for example in others if _contradicts(example, rule)]
        if len(against) * _TOLERANCE > len(kind):
            if not (tighter := tightened(guard, cases, against)):
                continue
            rule.guard = tighter
        if foreseen(rule.guard, cases) >= needed + 2 * (len(kind) < len(examples)):
            yield rule


def _contradicts(example: Example, rule: Rule) -> bool:
    value = rule.apply(example.situation)
    return value is not NO_VALUE and not equal(value, example.output)


def _explained(
    examples: Sequence[Example], splits: Sequence[Callable[[Example], Hashable]]
) -> Iterator[tuple[Sequence[Example], Formula]]:
    """Sort the examples into kinds, and ever finer ones until a formula fits each."""
    kinds = defaultdict(list)
    for example in examples:
        kinds[splits[0](example)].append(example)
    for kind in sorted(kinds.values(), key=len, reverse=True)[:12]:
        if len(kind) < 2:
            continue
        if (len(kinds) > 1 or splits[0] is _outline) and (formula := _formula(kind)):
            yield kind, formula
        elif splits[1:]:
            yield from _explained(kind, splits[1:])


def _formula(kind: Sequence[Example]) -> Formula | None:
    """Fit a few examples, try the rest, and fit again with those that it missed."""
    cases = [(example.situation.inputs, example.output) for example in kind]
    fitted = cases[:_FITTED]
    for _ in range(4):
        if not (formula := fit(fitted)):
            break
        if not (missed := [c for c in cases if not equal(result_of(formula, c[0]), c[1])]):
            return formula
        fitted = missed[:5] + fitted
    return None


def _outline(example: Example) -> Hashable:
    """Successes are taken together at first, and failures by their wording."""
    return example.observation.is_error, example.failed and _wording(example)


def _change(example: Example) -> Hashable:
    """How the output differs from the record that it was made from, or else its wording."""
    inputs, output = example.situation.inputs, example.output
    olds = [v for name, v in inputs.items() if name not in ("arguments", "write", "result")]
    old = next((value for value in olds if type(value) is type(output)), None)
    if equal(old, output) or (old is None and not isinstance(output, str)):
        return old is None and tuple(output if isinstance(output, dict) else [len(output)])
    if isinstance(output, dict) and old is not None:
        return tuple((f, _growth(old.get(f), v)) for f, v in output.items() if old.get(f) != v)
    return _growth(old, output) if isinstance(output, list) else _wording(example)


def _count(example: Example) -> Hashable:
    facts = example.situation.facts
    return facts.get(AFTER + "count"), tuple(sorted(n for n in facts if n.startswith(TIE)))


def _growth(old: Any, new: Any) -> str:
    if not (isinstance(old, list | dict) and isinstance(new, list | dict)):
        return ""
    return "longer" if len(new) > len(old) else "shorter" if len(new) < len(old) else "changed"


def _wording(example: Example) -> str:
    """The text less its numbers and the values that it echoes."""
    text = example.observation.content[:300]
    values = {v for _, v in leaves(dict(example.situation.inputs)) if isinstance(v, str)}
    for value in sorted(values - {example.observation.content}, key=len, reverse=True):
        if value in text:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text)
    return NUMBER.sub("", text)
