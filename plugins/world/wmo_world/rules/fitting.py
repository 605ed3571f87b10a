"""Find a formula that gives each output from its inputs. Where several do, all must agree.

A formula is proposed from the first case, and kept if it fits them all. Objects and lists are built
here from formulas for their parts. Numbers come from `arithmetic.py`, texts from `templates.py`.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from wmo_world.calls import equal, is_name
from wmo_world.rules.arithmetic import calculations
from wmo_world.rules.formulas import (
    ASKED,
    NO_VALUE,
    Cases,
    Formula,
    fits,
    index_of,
    is_number,
    result_of,
)
from wmo_world.rules.operands import MOST_FIELDS, Operand, operands_in
from wmo_world.rules.templates import templates

# Formulas that may fit. None stands for an attempt that came to nothing.
Proposals = Iterable[Formula | None]

_ALTERNATIVES = 6
# Below this depth in an output, a part can only be a copy or a constant.
_DEEPEST = 5
_DEPTH_OF_A_DEFAULT = 3
_LONGEST_FIXED_LIST = 4


def fit(cases: Cases, depth: int = 0) -> Formula | None:
    """A formula that gives every case's output, if one is found."""
    inputs, output = cases[0]
    operands = operands_in(inputs)
    simple = _copy_or_constant(cases, operands)
    # A list that never varied is better explained by how it was made, if that can be found.
    is_memorised = simple is not None and simple[0] == "const" and isinstance(output, list | dict)
    if depth > _DEEPEST or (simple and not is_memorised):
        return simple
    built = _first_that_fits(_constructions(cases, operands, depth + 1), cases)
    return built or simple or _optional_argument(cases, depth)


def _first_that_fits(proposals: Proposals, cases: Cases) -> Formula | None:
    return next(_that_fit(proposals, cases), None)


def _all_that_fit(proposals: Proposals, cases: Cases) -> Formula | None:
    """One formula for them all, which has a value only where they agree."""
    good = list(islice(_that_fit(proposals, cases), _ALTERNATIVES))
    if not good:
        return None
    return good[0] if len(good) == 1 else ["agree", *good]


def _that_fit(proposals: Proposals, cases: Cases) -> Iterator[Formula]:
    return (formula for formula in proposals if formula and fits(formula, cases))


def _copy_or_constant(cases: Cases, operands: Sequence[Operand]) -> Formula | None:
    _, output = cases[0]
    copies = [operand.formula for operand in operands if equal(operand.value, output)]
    if isinstance(output, list) and all(isinstance(item, str) for item in output):
        lists = [
            operand for operand in operands if isinstance(operand.value, list) and operand.is_asked
        ]
        copies += [["sort", operand.formula, ["const", ""]] for operand in lists]
    # An id does not equal an input by chance, so there the constant is no rival to the copy.
    if is_name("", output) and (copied := _all_that_fit(copies, cases)):
        return copied
    return _all_that_fit([*copies, ["const", output]], cases)


def _constructions(cases: Cases, operands: Sequence[Operand], depth: int) -> Proposals:
    """Ways to build the outputs, if they are all of one type."""
    types = {float if is_number(output) else type(output) for _, output in cases}
    if types == {dict}:
        return _objects(cases, operands, depth)
    if types == {list}:
        return [_all_that_fit(_lists(cases, operands, depth), cases)]
    if types == {float}:
        return [_all_that_fit(calculations(cases, operands), cases)]
    if types == {bool}:
        negations = [["not", one.formula] for one in operands if isinstance(one.value, bool)]
        return [_all_that_fit(negations, cases)]
    if types == {str}:
        return templates(cases, operands, _fit_hole)
    return []


def _fit_hole(cases: Cases) -> Formula | None:
    """A formula for a number in a text: one to work out, or the same digits each time."""
    _, first = cases[0]
    return fit(cases, _DEEPEST + 1 if isinstance(first, str) else _DEEPEST)


def _optional_argument(cases: Cases, depth: int) -> Formula | None:
    """An argument where it was given, and something else where it was left out."""
    for owner, name in _arguments_in(cases):
        given = [(inputs, output) for inputs, output in cases if name in inputs[owner]]
        absent = [(inputs, output) for inputs, output in cases if name not in inputs[owner]]
        argument = ["get", owner, name]
        if not absent or not fits(argument, given):
            continue
        if default := fit(absent, depth + _DEPTH_OF_A_DEFAULT):
            return ["either", argument, default]
    return None


def _arguments_in(cases: Cases) -> list[tuple[str, str]]:
    """The name of each argument that any case has, after that of the input which holds it."""
    first_inputs, _ = cases[0]
    found: set[tuple[str, str]] = set()
    for owner in first_inputs.keys() & ASKED:
        for inputs, _ in cases:
            found.update((owner, name) for name in inputs[owner])
    return sorted(found)


def _objects(cases: Cases, operands: Sequence[Operand], depth: int) -> Proposals:
    """A record with some fields changed, a map with one entry changed, or a new object."""
    objects = [operand for operand in operands if isinstance(operand.value, dict)]
    records = [operand for operand in objects if not operand.is_asked]
    patches = [operand for operand in objects if operand.is_asked and operand.depth > 0]
    yield from _changed_records(cases, records, patches, depth)
    for record in records:
        yield from _changed_maps(cases, record, operands, depth)
    yield _with_fields_set(cases, ["const", {}], depth)


def _changed_records(
    cases: Cases, records: Sequence[Operand], patches: Sequence[Operand], depth: int
) -> Proposals:
    """One of the two largest records that the output extends, with a patch or with fields set."""
    _, output = cases[0]
    alike = [record for record in records if record.value and record.value.keys() <= output.keys()]
    for record in sorted(alike, key=lambda record: -len(record.value))[:2]:
        if all(isinstance(old, dict) for old in _values_of(record.formula, cases)):
            for patch in patches:
                yield ["merge", record.formula, patch.formula]
            yield _with_fields_set(cases, record.formula, depth)


def _with_fields_set(cases: Cases, base: Formula, depth: int) -> Formula | None:
    """The base, with a formula for each field in which an output differs from it."""
    changed: list[str] = []
    for inputs, new in cases:
        old = result_of(base, inputs)
        changed += [field for field in new if not equal(old.get(field, NO_VALUE), new[field])]
    changed = list(dict.fromkeys(changed))
    if len(changed) > MOST_FIELDS:
        return None
    fields = {}
    for field in changed:
        if not all(field in new for _, new in cases):
            return None
        fields[field] = fit([(inputs, new[field]) for inputs, new in cases], depth)
        if fields[field] is None:
            return None
    return ["object", base, fields]


def _changed_maps(
    cases: Cases, base: Operand, operands: Sequence[Operand], depth: int
) -> Proposals:
    """The map with the entry that an input names removed, changed or put in."""
    _, output = cases[0]
    if len(base.value.keys() ^ output.keys()) > 1:
        return
    for key in operands:
        if isinstance(key.value, str) and (key.value in output or key.value in base.value):
            yield ["without", base.formula, key.formula]
            yield _with_item_edited(cases, base.formula, key.formula, depth)
            yield _with_entry_put(cases, base.formula, key.formula, depth)


def _with_entry_put(cases: Cases, base: Formula, key: Formula, depth: int) -> Formula | None:
    entries = []
    for inputs, new in cases:
        name = str(result_of(key, inputs))
        if name not in new:
            return None
        entries.append((inputs, new[name]))
    value = fit(entries, depth)
    return ["put", base, key, value] if value else None


def _with_item_edited(cases: Cases, base: Formula, key: Formula, depth: int) -> Formula | None:
    """The list or map, with a formula for the item that the key names. It may use the old item."""
    items = []
    for inputs, new in cases:
        try:
            old = result_of(base, inputs)
            index = index_of(result_of(key, inputs), old)
            items.append(({**inputs, "item": old[index]}, new[index]))
        except (LookupError, TypeError, ValueError):
            return None
    body = fit(items, depth)
    return ["edit", base, key, body] if body else None


def _lists(cases: Cases, operands: Sequence[Operand], depth: int) -> Proposals:
    """Another list with an item removed, changed or added, or a short list made item by item."""
    keys = [one.formula for one in operands if isinstance(one.value, str | int) and one.depth <= 1]
    for operand in operands:
        if isinstance(operand.value, list):
            yield from _changed_lists(cases, operand.formula, keys, depth)
    yield _fixed_list(cases, depth)


def _changed_lists(cases: Cases, base: Formula, keys: Sequence[Formula], depth: int) -> Proposals:
    olds = _values_of(base, cases)
    if not any(olds) or not all(isinstance(old, list) for old in olds):
        return
    growths = {len(new) - len(old) for old, (_, new) in zip(olds, cases, strict=True)}
    if growths == {-1}:
        for key in keys:
            yield ["without", base, key]
    elif growths == {0}:
        edits = (_with_item_edited(cases, base, key, depth) for key in keys)
        yield _first_that_fits(edits, cases)
        yield _with_each_item_changed(cases, base, depth)
    elif min(growths) >= 0:
        yield from _with_items_added(cases, base, depth)


def _with_each_item_changed(cases: Cases, base: Formula, depth: int) -> Formula | None:
    items = []
    for inputs, new in cases:
        for old_item, new_item in zip(result_of(base, inputs), new, strict=True):
            items.append(({**inputs, "item": old_item}, new_item))
    body = fit(items, depth)
    return ["each", base, body] if body else None


def _with_items_added(cases: Cases, base: Formula, depth: int) -> Proposals:
    """The list with new items at its end, at its start, or sorted in."""
    additions = []
    for inputs, new in cases:
        added = _added_items(result_of(base, inputs), new)
        if added is None:
            return
        additions.append((inputs, added))
    extra = fit(additions, depth)
    if extra is None:
        return
    appended = ["join", base, extra]
    yield appended
    yield ["join", extra, base]
    first_item = next(added[0] for _, added in additions if added)
    sort_fields = list(first_item) if isinstance(first_item, dict) else [""]
    for field in sort_fields:
        yield ["sort", appended, ["const", field]]


def _added_items(old: list[Any], new: list[Any]) -> list[Any] | None:
    """The new list less the old one, or None if an old item has gone."""
    rest = list(new)
    for item in old:
        if item not in rest:
            return None
        rest.remove(item)
    return rest


def _fixed_list(cases: Cases, depth: int) -> Formula | None:
    """A short list that always has one length, with a formula for each index."""
    lengths = {len(new) for _, new in cases}
    length = max(lengths)
    if len(lengths) > 1 or not 0 < length <= _LONGEST_FIXED_LIST:
        return None
    items = []
    for index in range(length):
        items.append(fit([(inputs, new[index]) for inputs, new in cases], depth))
    return ["list", *items] if all(items) else None


def _values_of(formula: Formula, cases: Cases) -> list[Any]:
    return [result_of(formula, inputs) for inputs, _ in cases]
