"""Where each field of a tool's reply comes from, as its recorded replies show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wmo_world.assumed.analogy import GAP, with_gaps
from wmo_world.assumed.cases import PROMPT, Case, Path, figures_in
from wmo_world.calls import equal, is_name
from wmo_world.rules.fitting import fit
from wmo_world.rules.formulas import NO_VALUE, Formula, result_of
from wmo_world.volatile import CODE

# A formula or a constant needs this many examples behind it.
FEWEST_EXAMPLES = 3


@dataclass(frozen=True)
class Field:
    """The field at `path`, with its value in each recorded reply that has it."""

    path: Path
    examples: Sequence[tuple[Case, Any]]

    @cached_property
    def values(self) -> list[Any]:
        return [value for _, value in self.examples]

    @cached_property
    def varies(self) -> bool:
        return any(not equal(value, self.values[0]) for value in self.values)

    @cached_property
    def is_an_id(self) -> bool:
        """Whether it is named as an id is, and holds a new one each time."""
        first = self.values[0]
        if not (self.path and is_name(str(self.path[-1]), None) and isinstance(first, str | int)):
            return False
        return CODE.fullmatch(str(first)) is not None or (self.varies and " " not in str(first))

    @property
    def source(self) -> Path | None:
        return next(iter(self.sources), None)

    @cached_property
    def sources(self) -> list[Path]:
        """The inputs that the field repeats wherever they are known, the likeliest first.

        One of the same name comes first, and then an argument. Any other could match by chance, so
        the field must have varied with it.
        """
        only_one = len(self.values) == 1
        is_telling = self.varies or (only_one and len(str(self.values[0])) > 2)
        matches: Counter[Path] = Counter()
        for case, value in self.examples:
            matches.update(path for path, held in case.paths.items() if equal(held, value))

        def fits(path: Path) -> bool:
            known = sum(path in case.paths for case, _ in self.examples)
            is_usual = 2 * known >= len(self.examples)
            is_namesake = path[-1:] == self.path[-1:] and (is_usual or not self.is_an_id)
            return matches[path] == known and (is_namesake or (is_telling and is_usual))

        def rank(path: Path) -> tuple[bool, bool, int, int, str]:
            is_another_name, is_a_record = path[-1:] != self.path[-1:], path[0] != "arguments"
            return is_another_name, is_a_record, -matches[path], len(path), str(path)

        return sorted(filter(fits, matches), key=rank)

    @cached_property
    def formula(self) -> Formula | None:
        """Arithmetic, a list that grows, or a sentence with gaps for its new ids and times."""
        cases = [
            (inputs_of(case), with_gaps(value, case))
            for case, value in self.examples
            if not isinstance(value, dict)
        ]
        if self.is_an_id or all(output == GAP for _, output in cases):
            return None
        # It may need a record that only some traces had read, so those are tried alone too.
        known = Counter(frozenset(inputs) for inputs, _ in cases)
        for needed in [frozenset[str](), *(some for some, _ in known.most_common(3))]:
            fitted = [case for case in cases if needed <= case[0].keys()]
            formula = fit(fitted) if len(fitted) >= FEWEST_EXAMPLES else None
            if formula and not any(_contradicts(formula, *case) for case in cases):
                return formula
        return None


def inputs_of(case: Case) -> dict[str, Any]:
    """What a formula may use: the inputs, the variables, and the numbers in records of prose."""
    inputs = case.inputs | ({PROMPT: dict(case.variables)} if case.variables else {})
    for name, record in case.records.items():
        if isinstance(record, str):
            inputs |= {f"{name} figure {n}": x for n, x in enumerate(figures_in(record), 1)}
    return inputs


def _contradicts(formula: Formula, inputs: dict[str, Any], output: Any) -> bool:
    value = result_of(formula, inputs)
    return value is not NO_VALUE and not equal(value, output)
