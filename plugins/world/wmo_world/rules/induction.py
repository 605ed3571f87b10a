"""From examples to the rules that they bear out."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from wmo_core import Observation
from wmo_world.calls import equal, is_failure, is_name, leaves
from wmo_world.json_style import JsonStyle, content_of
from wmo_world.rules.facts import AFTER, SIZE, WHOLE, Facts, facts_of
from wmo_world.rules.fitting import fit
from wmo_world.rules.formulas import ASKED, NO_VALUE, Formula, Inputs, parts_of, result_of
from wmo_world.rules.guards import LUCK, Guard, foreseen, guard_for, tightened
from wmo_world.rules.numerals import NUMBER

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
    fails: bool
    guard: Guard
    support: int
    style: JsonStyle = JsonStyle()

    def apply(self, situation: Situation) -> Any:
        if not self.guard.admits(situation.facts):
            return NO_VALUE
        return result_of(self.formula, situation.inputs)


def induce(
    kinds: Sequence[Example], others: Sequence[Example], rivals: Sequence[Example], needed: int
) -> Iterator[Rule]:
    """A rule for each kind of result that one formula explains and a guard sets apart.

    It must have foreseen `needed` examples, and more where other kinds of result compete. None of
    the `others` may contradict it, and none of the `rivals` either unless it gives a failure.
    """
    for kind, formula in _explained(kinds, (_outline, _change, _count)):
        cases, first = [example.situation.facts for example in kind], kind[0]
        guard = guard_for(cases, _left_out(formula, cases))
        rule = Rule(
            formula=formula,
            is_error=first.observation.is_error,
            fails=first.failed,
            guard=guard,
            support=len(kind),
            style=JsonStyle.of(first.observation.content),
        )
        ours = set(map(id, kind))
        tests = [e for e in (*others, *(() if first.failed else rivals)) if id(e) not in ours]
        against = [example.situation.facts for example in tests if _contradicts(example, rule)]
        if len(against) * _TOLERANCE > len(kind):
            if not (tighter := tightened(guard, cases, against)):
                continue
            rule.guard = tighter
        hits, unlike = foreseen(rule.guard, cases), len(others) - len(kind)
        # A guard that is narrow for want of examples shuts other results out by luck.
        lucky = unlike and (1 - hits / len(kind)) ** unlike > LUCK
        if hits >= needed + 2 * bool(unlike) and not lucky:
            yield rule


def _left_out(formula: Formula, cases: Sequence[Facts]) -> list[str]:
    """The facts that a formula may depend on although it does not use them."""
    parts = list(parts_of(formula))
    used = {part[1] for part in parts if part[0] == "get"}
    # A record that was the same in every case may have been learned by heart.
    names = [name for name in cases[0] if name.startswith(WHOLE) and name[len(WHOLE) :] not in used]
    names = [name for name in names if len({facts.get(name) for facts in cases}) == 1]
    # A list that it does not read may have a limit, or may have been the same by chance.
    read = {SIZE + ".".join(part[1:]) for part in parts if part[0] == "get"}
    sizes = (name for name in cases[0] if name.startswith(SIZE) and "." in name)
    names += [n for n in sizes if n not in read and not n.removeprefix(SIZE).startswith(ASKED)]
    # A constant that looks like an id may be the first of a series.
    ids = [f for p in parts if p[0] == "object" for name, f in p[2].items() if is_name(name, None)]
    ids += [f for p in parts if p[0] == "text" for f in p[1:] if str(f[1]).isdigit()]
    if "count" not in used and any(f[0] == "const" for f in ids):
        names.append(AFTER + "count")
    return names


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
    """Which call of its tool this was: the first may get one id, and the second another."""
    return example.situation.inputs.get("count")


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
