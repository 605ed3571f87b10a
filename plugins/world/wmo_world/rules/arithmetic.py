"""Propose formulas for a number: a sum, difference, product or ratio of the inputs."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from operator import add, mul, sub, truediv
from typing import NamedTuple

from wmo_world.rules.formulas import Cases, Formula, fits, is_number, result_of, symbols_in
from wmo_world.rules.operands import Operand

_EXPRESSION = re.compile(r"[-+*/%(). ]*\d[-+*/%(). \d]*")
_PROBES = 5
_MOST_NUMBERS = 20
_MOST_LISTS = 4
# The numbers of decimals that a tool may round to, the likeliest first.
_DECIMALS = (2, 1, 4, 3, 6, 0)
_ROUNDING_ERROR = 0.51


class _Term(NamedTuple):
    """A formula, and its values in the probes: a few cases that rule most formulas out."""

    formula: Formula
    values: Sequence[float]


def calculations(cases: Cases, operands: Sequence[Operand]) -> Iterator[Formula]:
    """The formulas that come near the outputs, as they are and rounded."""
    by_output = {output: (inputs, output) for inputs, output in cases[:20]}
    probes = list(by_output.values())[:_PROBES]
    wanted = [output for _, output in probes]
    terms = []
    for formula in _numbers(cases, operands):
        values = [result_of(formula, inputs) for inputs, _ in probes]
        if all(map(is_number, values)):
            terms.append(_Term(formula, values))
    for term in _combinations(terms, wanted):
        if not all(abs(error) <= _ROUNDING_ERROR for error in map(sub, term.values, wanted)):
            continue
        formula = term.formula
        rounded = [["round", formula, ["const", decimals]] for decimals in _DECIMALS]
        if fits(formula, cases):
            # If no long fraction ever arose, rounding to cents is the one likely rival.
            yield from [formula, rounded[0]]
        else:
            yield from rounded


def _numbers(cases: Cases, operands: Sequence[Operand]) -> list[Formula]:
    """The inputs that are numbers, the lengths of lists, and the values of texts like `2 * 7`."""
    numbers = [operand.formula for operand in operands if is_number(operand.value)]
    lengths = [
        ["count", operand.formula] for operand in operands if isinstance(operand.value, list)
    ]
    expressions = []
    for formula, value in operands:
        if isinstance(value, str) and _EXPRESSION.fullmatch(value):
            texts = [str(result_of(formula, inputs)) for inputs, _ in cases]
            symbols = "".join(sorted(symbols_in(" ".join(texts))))
            expressions.append(["calculate", formula, ["const", symbols]])
    return numbers[:_MOST_NUMBERS] + lengths[:_MOST_LISTS] + expressions


def _combinations(terms: Sequence[_Term], wanted: Sequence[float]) -> Iterator[_Term]:
    """The simplest first: `a + 3`, then `-a`, then `a * b`, and last `(a + b) * 1.2`."""
    yield from _shifted(terms, wanted)
    # How often the tool was called before may number a new record, and has no other use.
    terms = [term for term in terms if term.formula != ["get", "count"]]
    for formula, values in terms:
        yield _Term(["-", ["const", 0], formula], [-value for value in values])
    pairs = list(_pairs(terms))
    yield from pairs
    if len(wanted) > 2:  # a factor fits two points too easily
        yield from _scaled([*terms, *pairs], wanted)


def _shifted(terms: Sequence[_Term], wanted: Sequence[float]) -> Iterator[_Term]:
    """Each term plus the constant that makes it right in the first probe."""
    for term in terms:
        offset = round(wanted[0] - term.values[0], 6)
        if offset:
            values = [value + offset for value in term.values]
            yield _Term(["+", term.formula, ["const", offset]], values)
        elif term.formula[0] != "get":  # a plain copy has been tried already
            yield term


def _pairs(terms: Sequence[_Term]) -> Iterator[_Term]:
    for (left, lefts), (right, rights) in permutations(terms, 2):
        is_in_order = str(left) < str(right)  # a sum or a product is tried in one order only
        if is_in_order:
            yield _Term(["+", left, right], list(map(add, lefts, rights)))
        yield _Term(["-", left, right], list(map(sub, lefts, rights)))
        if is_in_order:
            yield _Term(["*", left, right], list(map(mul, lefts, rights)))
        if 0 not in rights:
            yield _Term(["/", left, right], list(map(truediv, lefts, rights)))


def _scaled(terms: Sequence[_Term], wanted: Sequence[float]) -> Iterator[_Term]:
    """Each term times the constant that makes it right where the output is largest."""
    largest = wanted.index(max(wanted, key=abs))
    for formula, values in terms:
        if not values[largest]:
            continue
        factor = round(wanted[largest] / values[largest], 6)
        if abs(factor) not in (0, 1):
            constant = int(factor) if factor.is_integer() else factor
            yield _Term(["*", formula, ["const", constant]], [value * factor for value in values])
