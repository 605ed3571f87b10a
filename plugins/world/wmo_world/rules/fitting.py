"""Find a formula that gives each output from its inputs. Where several do, all must agree."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, permutations
from operator import add, mul, sub, truediv
from typing import Any

from wmo_world.calls import equal, is_name
from wmo_world.rules.formulas import (
    ASKED,
    NO_VALUE,
    Formula,
    Inputs,
    is_number,
    place_of,
    result_of,
    symbols_in,
)
from wmo_world.rules.numerals import NUMBER, number_in

Cases = Sequence[tuple[Inputs, Any]]
Paths = Sequence[tuple[Formula, Any]]
Terms = Sequence[tuple[Formula, Sequence[float]]]

_SUM = re.compile(r"[-+*/%(). ]*\d[-+*/%(). \d]*")
_ALTERNATIVES = 6
_WIDEST = 60


def fit(cases: Cases, depth: int = 0) -> Formula | None:
    inputs, output = cases[0]
    paths = list(islice(_paths(inputs), 4 * _WIDEST))
    copies = [path for path, value in paths if equal(value, output)]
    if isinstance(output, list) and all(isinstance(item, str) for item in output):
        lists = (path for path, value in paths if isinstance(value, list) and path[1] in ASKED)
        copies += [["sort", path, ["const", ""]] for path in lists]
    # An id does not equal an input by chance, so there the constant is no rival to the copy.
    copied = _agreed(copies, cases) if is_name("", output) else None
    plain = copied or _agreed([*copies, ["const", output]], cases)
    # A list that never varied is better explained by how it was made, if that can be found.
    by_heart = plain and plain[0] == "const" and isinstance(output, list | dict)
    if (plain and not by_heart) or depth > 5:
        return plain
    kinds = {float if is_number(wanted) else type(wanted) for _, wanted in cases}
    built: Iterable[Formula | None] = ()
    if kinds == {dict}:
        built = _objects(cases, paths, depth + 1)
    elif kinds == {list}:
        built = [_agreed(_lists(cases, paths, depth + 1), cases)]
    elif kinds == {float}:
        built = [_agreed(_sums(cases, paths), cases)]
    elif kinds == {bool}:
        built = [
            _agreed((["not", path] for path, value in paths if isinstance(value, bool)), cases)
        ]
    elif kinds == {str}:
        built = _texts(cases, paths)
    return next((f for f in built if f and fits(f, cases)), plain) or _optional(cases, depth)


def fits(formula: Formula, cases: Cases) -> bool:
    return all(equal(result_of(formula, inputs), output) for inputs, output in cases)


def _agreed(formulas: Iterable[Formula | None], cases: Cases) -> Formula | None:
    good = list(islice((f for f in formulas if f and fits(f, cases)), _ALTERNATIVES))
    return ["agree", *good] if len(good) > 1 else next(iter(good), None)


def _paths(inputs: Inputs) -> Iterator[tuple[Formula, Any]]:
    """Every value that fields lead to, the shallowest first."""
    level = [(["get", name], value) for name, value in inputs.items()]
    for _ in range(4):
        yield from level
        nested = (pair for pair in level if isinstance(pair[1], dict))
        level = [
            ([*path, k], v) for path, value in nested for k, v in islice(value.items(), _WIDEST)
        ]


def _optional(cases: Cases, depth: int) -> Formula | None:
    """An argument where it was given, and something else where it was left out."""
    roots = [root for root in ASKED if root in cases[0][0]]
    for path in sorted({(root, name) for i, _ in cases for root in roots for name in i[root]}):
        given = [case for case in cases if path[1] in case[0][path[0]]]
        absent = [case for case in cases if path[1] not in case[0][path[0]]]
        if absent and fits(["get", *path], given) and (otherwise := fit(absent, depth + 3)):
            return ["either", ["get", *path], otherwise]
    return None


def _objects(cases: Cases, paths: Paths, depth: int) -> Iterator[Formula | None]:
    """A record with some fields changed, a map with one entry changed, or a new object."""
    output = cases[0][1]
    bases = [(p, v) for p, v in paths if isinstance(v, dict) and p[1] not in ASKED]
    alike = [(p, v) for p, v in bases if v and v.keys() <= output.keys()]
    for base, _ in sorted(alike, key=lambda pair: -len(pair[1]))[:2]:
        olds = [result_of(base, inputs) for inputs, _ in cases]
        if all(isinstance(old, dict) for old in olds):
            patches = (
                path for path, value in paths if isinstance(value, dict) and path[1] in ASKED
            )
            yield from (["merge", base, patch] for patch in patches if len(patch) > 2)
            yield _fields(cases, base, olds, depth)
    for base, old in bases:
        for key, name in paths:
            if isinstance(name, str) and (name in output or name in old):
                if len(old.keys() ^ output.keys()) > 1:
                    continue
                yield ["without", base, key]
                yield _edit(cases, base, key, depth)
                entries = [(i, new.get(str(result_of(key, i)), NO_VALUE)) for i, new in cases]
                if all(v is not NO_VALUE for _, v in entries) and (value := fit(entries, depth)):
                    yield ["put", base, key, value]
    yield _fields(cases, ["const", {}], [{}] * len(cases), depth)


def _fields(cases: Cases, base: Formula, olds: Sequence[Any], depth: int) -> Formula | None:
    changed = {
        field: None
        for old, (_, new) in zip(olds, cases, strict=True)
        for field in new
        if not equal(old.get(field, NO_VALUE), new[field])
    }
    fields = {}
    for field in changed:
        if len(changed) > _WIDEST or not all(field in new for _, new in cases):
            return None
        if not (formula := fit([(inputs, new[field]) for inputs, new in cases], depth)):
            return None
        fields[field] = formula
    return ["object", base, fields]


def _edit(cases: Cases, base: Formula, key: Formula, depth: int) -> Formula | None:
    items = []
    for inputs, new in cases:
        try:
            old = result_of(base, inputs)
            place = place_of(result_of(key, inputs), old)
            items.append(({**inputs, "item": old[place]}, new[place]))
        except (LookupError, TypeError, ValueError):
            return None
    return ["edit", base, key, body] if (body := fit(items, depth)) else None


def _lists(cases: Cases, paths: Paths, depth: int) -> Iterator[Formula | None]:
    """A list with an item removed, changed or added, or one made from another item by item."""
    keys = [path for path, value in paths if isinstance(value, str | int) and len(path) <= 3]
    for base in (path for path, value in paths if isinstance(value, list)):
        olds = [result_of(base, inputs) for inputs, _ in cases]
        if not any(olds) or not all(isinstance(old, list) for old in olds):
            continue
        rows = [(inputs, old, new) for old, (inputs, new) in zip(olds, cases, strict=True)]
        growth = {len(new) - len(old) for _, old, new in rows}
        if growth == {-1}:
            yield from (["without", base, key] for key in keys)
        elif growth == {0}:
            edits = (_edit(cases, base, key, depth) for key in keys)
            yield next((edit for edit in edits if edit and fits(edit, cases)), None)
            pairs = [
                ({**i, "item": a}, b) for i, old, new in rows for a, b in zip(old, new, strict=True)
            ]
            if pairs and (body := fit(pairs, depth)):
                yield ["each", base, body]
        elif min(growth) >= 0:
            yield from _additions(base, rows, depth)
    if len(sizes := {len(new) for _, new in cases}) == 1 and 0 < (size := sizes.pop()) <= 4:
        items = [fit([(inputs, new[n]) for inputs, new in cases], depth) for n in range(size)]
        yield ["list", *items] if all(items) else None


def _additions(base: Formula, rows: Sequence[Any], depth: int) -> Iterator[Formula]:
    added = []
    for inputs, old, new in rows:
        rest = list(new)
        for item in old:
            if item not in rest:
                return
            rest.remove(item)
        added.append((inputs, rest))
    if extra := fit(added, depth):
        yield (joined := ["join", base, extra])
        yield ["join", extra, base]
        item = next(item for _, rest in added for item in rest)
        for field in item if isinstance(item, dict) else [""]:
            yield ["sort", joined, ["const", field]]


def _sums(cases: Cases, paths: Paths) -> Iterator[Formula]:
    """Arithmetic on the inputs, as it is and rounded."""
    probes = list({output: (inputs, output) for inputs, output in cases[:20]}.values())[:5]
    wanted = [output for _, output in probes]
    numbers = [path for path, value in paths if is_number(value)][:20]
    numbers += [["count", path] for path, value in paths if isinstance(value, list)][:4]
    for path, value in paths:
        if isinstance(value, str) and _SUM.fullmatch(value):
            symbols = set().union(*(symbols_in(str(result_of(path, i))) for i, _ in cases))
            numbers.append(["calculate", path, ["const", "".join(sorted(symbols))]])
    terms = [(term, [result_of(term, inputs) for inputs, _ in probes]) for term in numbers]
    terms = [(term, values) for term, values in terms if all(map(is_number, values))]
    for formula, values in _combined(terms, wanted):
        if all(abs(value - output) <= 0.51 for value, output in zip(values, wanted, strict=True)):
            rounded = [["round", formula, ["const", digits]] for digits in (2, 1, 4, 3, 6, 0)]
            # If no long fraction ever arose, rounding to cents is the one likely rival.
            yield from [formula, rounded[0]] if fits(formula, cases) else rounded


def _combined(terms: Terms, wanted: Sequence[float]) -> Iterator[tuple[Formula, Sequence[float]]]:
    """Each candidate, with its values on the probes. Trying those first saves most of the work."""
    for term, values in terms:
        if step := round(wanted[0] - values[0], 6):
            yield ["+", term, ["const", step]], [value + step for value in values]
        elif term[0] != "get":
            yield term, values
    # How often the tool was called before may number a new record, and has no other use.
    terms = [pair for pair in terms if pair[0] != ["get", "count"]]
    pairs = [
        ([sign, a, b], [*map(function, first, second)])
        for (a, first), (b, second) in permutations(terms, 2)
        for sign, function in (("+", add), ("-", sub), ("*", mul), ("/", truediv))
        if (str(a) < str(b) if sign in "+*" else sign == "-" or all(second))
    ]
    yield from ((["-", ["const", 0], term], [-v for v in values]) for term, values in terms)
    yield from pairs
    largest = max(range(len(wanted)), key=lambda n: abs(wanted[n]))
    for term, values in [*terms, *pairs] if len(wanted) > 2 else ():  # two points fit too much
        factor = round(wanted[largest] / values[largest], 6) if values[largest] else 0
        if abs(factor) not in (0, 1):
            constant = ["const", int(factor) if factor % 1 == 0 else factor]
            yield ["*", term, constant], [value * factor for value in values]


def _texts(cases: Cases, paths: Paths) -> Iterator[Formula | None]:
    """A template: fixed text, inputs that are echoed, and numbers that are worked out."""
    scalars = (path for path, value in paths if isinstance(value, str | int | float))
    forms = ([path, ["upper", path], ["lower", path]] for path in scalars)
    echoes = [
        form for group in forms for form in islice((f for f in group if _is_echoed(f, cases)), 1)
    ]
    tried = set()
    # One case can mislead, as when a value is also a word of the fixed text.
    for inputs, output in sorted(cases[:30], key=lambda case: -len(case[1]))[:4]:
        for strings_only in (True, False):
            values = {
                str(value): form
                for form in reversed(echoes)
                if (value := result_of(form, inputs)) != ""
                and not (strings_only and is_number(value))
            }
            pieces = _cut(output, values)
            outline = (*pieces[::2], *(str(values.get(piece)) for piece in pieces[1::2]))
            if outline not in tried and len(pieces) <= _WIDEST:
                tried.add(outline)
                yield _template(cases, pieces, values)


def _is_echoed(form: Formula, cases: Cases) -> bool:
    """Whether an input that varies is in every output."""
    texts = set()
    for inputs, output in cases:
        if (text := result_of(["text", form], inputs)) is NO_VALUE or text not in output:
            return False
        texts.add(text)
    return len(texts) > 1


def _cut(text: str, values: Iterable[str]) -> list[str]:
    """Fixed text and holes in turn. A hole is an echoed value or a number."""
    holes = [
        re.escape(value) if len(value) > 3 else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
        for value in sorted(values, key=len, reverse=True)
    ]
    return re.split(f"({'|'.join([*holes, NUMBER.pattern])})", text)


def _template(cases: Cases, pieces: Sequence[str], values: dict[str, Formula]) -> Formula | None:
    holes: list[list[tuple[Inputs, str]]] = [[] for _ in pieces[1::2]]
    for inputs, output in cases:
        at = 0
        for n, piece in enumerate(pieces):
            if n % 2 and piece in values:
                piece = str(result_of(values[piece], inputs))
            elif n % 2 and (number := NUMBER.match(output, at)):
                holes[n // 2].append((inputs, piece := number[0]))
            if not output.startswith(piece, at):
                return None
            at += len(piece)
        if at < len(output):
            return None
    parts: list[Formula | None] = [["const", piece] for piece in pieces]
    for n, hole in enumerate(holes):
        piece = pieces[2 * n + 1]
        parts[2 * n + 1] = values.get(piece) or (_numeral(hole) if hole else None)
        if not parts[2 * n + 1]:
            return None
    return ["text", *(part for part in parts if part != ["const", ""])]


def _numeral(cases: Cases) -> Formula | None:
    """A number, and the way in which it is written."""
    first = cases[0][1]
    if all(text == first for _, text in cases):
        return fit(cases, 6)
    numbers = [(inputs, number_in(text)) for inputs, text in cases]
    if not (formula := fit(numbers, 5)):
        return None
    decimals = len(first.partition(".")[2])
    specs = ["", "f", f".{decimals}f", f"0{len(first)}d", "g", ",", f",.{decimals}f"]
    formats = (["format", formula, ["const", spec]] for spec in specs)
    return next((formatted for formatted in formats if fits(formatted, cases)), None)
