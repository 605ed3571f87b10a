"""Write a reply in a tool's usual shape, from its recorded replies to other calls."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from wmo_core import Observation
from wmo_world.assumed.analogy import TOKEN, Path, is_a_new_id, paths_in, retold
from wmo_world.assumed.answer import EVERYTHING, IDS_AND_TIMES, assumed
from wmo_world.assumed.cases import Case
from wmo_world.assumed.fresh import Fresh
from wmo_world.calls import equal, is_name, mentions
from wmo_world.json_style import JsonStyle
from wmo_world.rules.fitting import NUMBER, fit, number_in
from wmo_world.rules.formulas import NO_VALUE, Formula, is_number, result_of
from wmo_world.rules.induction import content_of
from wmo_world.volatile import CODE, TIME

# A formula needs this many examples behind it.
_FEWEST_FITTED = 3
_NOT_THERE: Any = object()


class Replies:
    """The recorded replies of one tool that are of one kind: its successes, or one refusal."""

    def __init__(self, examples: Sequence[Case]) -> None:
        self._examples = examples
        self._inputs = [dict(paths_in(case.inputs)) for case in examples]
        self._outputs = [content_of(case.call.observation) for case in examples]
        self._source_of = cache(self._find_source)
        self._formula_of = cache(self._find_formula)

    def reply(self, case: Case, fresh: Fresh) -> Observation | None:
        """None if the only reply to go by tells of its own trace's state, and ours is not known."""
        place = self._nearest(case)
        donor, guessed = self._examples[place], list[str]()
        value = self._written((), self._outputs[place], donor, case, fresh, guessed)
        if isinstance(value, str) and self._tells_of_another_state(value, donor, case):
            return None
        text = JsonStyle.of(donor.call.result).write(value)
        return assumed(text, guessed, is_error=donor.call.observation.is_error)

    def _nearest(self, case: Case) -> int:
        """The example with the most inputs like ours, and among those the commonest shape."""
        ours = dict(paths_in(case.inputs))
        shapes = [_shape(output) for output in self._outputs]
        common = Counter(shapes)

        def likeness(place: int) -> tuple[int, int, int]:
            theirs = self._inputs[place]
            roots = {path for path in ours if len(path) == 1 or path[0] == "arguments"}
            differing = roots ^ {p for p in theirs if len(p) == 1 or p[0] == "arguments"}
            same = sum(equal(value, theirs.get(path, _NOT_THERE)) for path, value in ours.items())
            return -len(differing), common[shapes[place]], same

        return max(range(len(self._examples)), key=likeness)

    def _written(
        self, field: Path, like: Any, donor: Case, case: Case, fresh: Fresh, guessed: list[str]
    ) -> Any:
        """Our value for one field of the reply, where the donor's had `like`."""
        recorded = [value for _, value in self._values(field)]
        ours, name = dict(paths_in(case.inputs)), ".".join(map(str, field)) or EVERYTHING
        source = self._source_of(field)
        if source is not None and source in ours:
            return _typed_like(recorded, ours[source])
        is_fixed = all(equal(value, like) for value in recorded)
        if is_fixed and len(recorded) > 1 and (source is None or len(recorded) >= _FEWEST_FITTED):
            return like
        formula = self._formula_of(field)
        if formula and (value := result_of(formula, _with_figures(case))) is not NO_VALUE:
            guessed += (
                [name if field else IDS_AND_TIMES]
                if isinstance(value, str) and "\0" in value
                else []
            )
            return self._with_fresh_parts(value, field, like, donor, fresh)
        if isinstance(like, dict):
            return {
                key: self._written((*field, key), inner, donor, case, fresh, guessed)
                for key, inner in like.items()
            }
        guessed.append(name)
        if source is not None and source[0] != "arguments":
            return None  # it is a part of a record that nobody has seen
        return self._guess(field, like, recorded, donor, case, fresh)

    def _guess(
        self, field: Path, like: Any, recorded: Sequence[Any], donor: Case, case: Case, fresh: Fresh
    ) -> Any:
        key = str(field[-1]) if field else ""
        for path, value in paths_in(case.inputs):
            is_stale = path[0] != "arguments" and isinstance(like, str)
            if path[1:] == (key,) and type(value) is type(like) and not is_stale:
                return _with_fields_of(like, value)
        is_a_code = " " not in str(like) and (len(recorded) > 1 or CODE.fullmatch(str(like)))
        is_an_id = key and is_name(key, None) and isinstance(like, str | int)
        if is_an_id and is_a_code and not mentions(donor.heard, str(like)):
            made = fresh.id_like([str(like), *map(str, recorded)])
            return int(made) if isinstance(like, int) and made.isdigit() else made
        others = [str(value) for value in recorded]
        return _each_text(like, lambda text: retold(text, donor, case, others, fresh))

    def _with_fresh_parts(
        self, value: Any, field: Path, like: Any, donor: Case, fresh: Fresh
    ) -> Any:
        """Fill the gaps that `_less_fresh_parts` left, with new ones like the donor's."""
        if not isinstance(value, str) or "\0" not in value:
            return value
        places = [_fresh_parts(str(text), self._examples[n]) for n, text in self._values(field)]
        for place, part in enumerate(_fresh_parts(str(like), donor)):
            alike = [part, *(parts[place] for parts in places if len(parts) > place)]
            new = fresh.times_in(part, donor) if TIME.match(part) else fresh.id_like(alike)
            value = value.replace("\0", new, 1)
        return value.replace("\0", "")

    def _values(self, field: Path) -> list[tuple[int, Any]]:
        """The field's value in each example that has it, with that example's place."""
        found = []
        for place, value in enumerate(self._outputs):
            for key in field:
                value = value.get(key, _NOT_THERE) if isinstance(value, dict) else _NOT_THERE
            if value is not _NOT_THERE:
                found.append((place, value))
        return found

    def _find_source(self, field: Path) -> Path | None:
        """The input that the field repeats wherever that input is known.

        One of the same name comes first, and then an argument. Any other could match by chance, so
        the field must have varied with it.
        """
        values = self._values(field)
        first = values[0][1]
        varies = any(not equal(value, first) for _, value in values)
        is_telling = varies or (len(values) == 1 and len(str(first)) > 2)
        matches: Counter[Path] = Counter()
        for place, value in values:
            matches.update(path for path, held in self._inputs[place].items() if equal(held, value))

        def fits(path: Path) -> bool:
            known = sum(path in self._inputs[place] for place, _ in values)
            is_usual = 2 * known >= len(values)
            return matches[path] == known and (path[-1:] == field[-1:] or (is_telling and is_usual))

        def rank(path: Path) -> tuple[bool, bool, int, int, str]:
            is_another_name, is_a_record = path[-1:] != field[-1:], path[0] != "arguments"
            return is_another_name, is_a_record, -matches[path], len(path), str(path)

        return min(filter(fits, matches), key=rank, default=None)

    def _find_formula(self, field: Path) -> Formula | None:
        """Arithmetic, a list that grows, or a sentence, as the rule rung would find it."""
        cases = [
            (_with_figures(self._examples[place]), _less_fresh_parts(value, self._examples[place]))
            for place, value in self._values(field)
            if not isinstance(value, dict)
        ]
        if len(cases) < _FEWEST_FITTED or all(output == "\0" for _, output in cases):
            return None
        # It may need a record that only some traces had read, so those are tried alone too.
        roots = Counter(frozenset(inputs) for inputs, _ in cases)
        for needed in [frozenset[str](), *(some for some, _ in roots.most_common(3))]:
            fitted = [case for case in cases if needed <= case[0].keys()]
            formula = fit(fitted) if len(fitted) >= _FEWEST_FITTED else None
            results = (
                [(result_of(formula, inputs), out) for inputs, out in cases] if formula else []
            )
            if formula and all(value is NO_VALUE or equal(value, out) for value, out in results):
                return formula
        return None

    def _tells_of_another_state(self, text: str, donor: Case, case: Case) -> bool:
        """Whether the text keeps a word that the donor's trace had read, and ours has not."""
        read = " ".join(old.result for old in donor.history)
        fixed = [str(output) for output in self._outputs]
        return any(
            mentions(read, word) and not mentions(case.heard, word)
            for word in TOKEN.findall(text)
            if word.isalpha()
            and (len(fixed) < _FEWEST_FITTED or not all(word in one for one in fixed))
        )


def _fresh_parts(text: str, case: Case) -> list[str]:
    """The times and the new ids in a reply."""
    found = re.findall(f"{TIME.pattern}|{CODE.pattern}", text)
    return [
        part
        for part in found
        if (not mentions(case.heard, part) if TIME.match(part) else is_a_new_id(part, case))
    ]


def _less_fresh_parts(value: Any, case: Case) -> Any:
    for part in _fresh_parts(value, case) if isinstance(value, str) else ():
        value = value.replace(part, "\0", 1)
    return value


def _with_figures(case: Case) -> dict[str, Any]:
    """The inputs, and the numbers in each record that is prose."""
    inputs = dict(case.inputs)
    for root, record in case.records.items():
        if isinstance(record, str):
            figures = NUMBER.findall(TIME.sub("", record))[:6]
            inputs |= {f"{root} figure {n}": number_in(text) for n, text in enumerate(figures, 1)}
    return inputs


def _shape(output: Any) -> object:
    if isinstance(output, dict):
        return tuple(output)
    return len(output.split()) if isinstance(output, str) else None


def _typed_like(recorded: Sequence[Any], value: Any) -> Any:
    """A tool that gave back 5 as 5.0 will give back 7 as 7.0."""
    always_float = all(isinstance(one, float) for one in recorded)
    return float(value) if always_float and is_number(value) else value


def _with_fields_of(like: Any, value: Any) -> Any:
    """Our list, with the fields that the tool adds to each item taken from the donor's first."""
    items = [like[0], *value] if isinstance(like, list) and like else []
    if items and all(isinstance(item, dict) for item in items):
        return [like[0] | item for item in value]
    return value


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
