"""The values among a rule's inputs that a formula can start from."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from wmo_world.rules.formulas import ASKED, Formula, Inputs

MOST_FIELDS = 60
_DEPTH = 4


class Operand(NamedTuple):
    """An input or a field inside one: the formula that gets it, and its value in one case."""

    formula: Formula
    value: Any

    @property
    def is_asked(self) -> bool:
        """Whether the agent chose it. Any other is a part of a result."""
        return self.formula[1] in ASKED

    @property
    def depth(self) -> int:
        """0 for a whole input, 1 for one of its fields, and so on."""
        return len(self.formula) - 2


def operands_in(inputs: Inputs) -> list[Operand]:
    """The shallowest first."""
    return list(islice(_level_by_level(inputs), _DEPTH * MOST_FIELDS))


def _level_by_level(inputs: Inputs) -> Iterator[Operand]:
    level = [Operand(["get", name], value) for name, value in inputs.items()]
    for _ in range(_DEPTH):
        yield from level
        deeper = []
        for formula, value in level:
            if isinstance(value, dict):
                fields = islice(value.items(), MOST_FIELDS)
                deeper += [Operand([*formula, field], item) for field, item in fields]
        level = deeper
