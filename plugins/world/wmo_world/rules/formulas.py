"""The small language that rules are written in. A formula is JSON: `[operator, *operands]`.

`["+", ["get", "before", "stock"], ["const", 1]]` is the stock that a record had before, plus one.
Its inputs are:

    arguments        the call's arguments
    get_pet(pet_id)  the result of that view
    count            how often the tool has written in this episode
    write, result    for a read after a write, that write's arguments and result
    before           what the read gave before that write
    item             inside `each` and `edit`, the old item
"""

import ast
import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from wmo_world.calls import equal

Formula = list[Any]
Inputs = Mapping[str, Any]
# Pairs of the inputs and the output that a formula should give for them.
Cases = Sequence[tuple[Inputs, Any]]

NO_VALUE: Any = object()
# The inputs that the agent chose. The others are results.
ASKED = ("arguments", "write")

_LONGEST_EXPRESSION = 1000


def result_of(formula: Formula, inputs: Inputs) -> Any:
    """The formula's value, or `NO_VALUE` where it does not apply to these inputs."""
    try:
        return _evaluate(formula, inputs)
    except (LookupError, TypeError, ValueError, ArithmeticError, SyntaxError, RecursionError):
        return NO_VALUE


def fits(formula: Formula, cases: Cases) -> bool:
    return all(equal(result_of(formula, inputs), output) for inputs, output in cases)


def _evaluate(formula: Formula, inputs: Inputs) -> Any:
    match formula:
        case ["const", value]:
            return value
        case ["get", *path]:
            found: Any = inputs
            for key in path:
                found = found[key]
            return found
        case ["agree", first, *others]:  # the traces fit them all, and cannot tell them apart
            value = _evaluate(first, inputs)
            if not all(equal(value, _evaluate(other, inputs)) for other in others):
                raise ValueError("the alternatives differ")
            return value
        case ["either", first, otherwise]:
            value = result_of(first, inputs)
            return _evaluate(otherwise, inputs) if value is NO_VALUE else value
        case ["object", base, fields]:
            changes = {field: _evaluate(part, inputs) for field, part in fields.items()}
            return _evaluate(base, inputs) | changes
        case ["each", items, body]:
            return [_evaluate(body, {**inputs, "item": item}) for item in _evaluate(items, inputs)]
        case ["edit", items, key, body]:
            old = _evaluate(items, inputs)
            index = index_of(_evaluate(key, inputs), old)
            new = old.copy()
            new[index] = _evaluate(body, {**inputs, "item": old[index]})
            return new
        case [name, *operands]:
            return _FUNCTIONS[name](*(_evaluate(operand, inputs) for operand in operands))
    raise ValueError(formula)


def index_of(name: Any, items: Any) -> Any:
    """The key or index of the one item that is, or has a field that is, the name."""
    if isinstance(items, dict):
        return name
    [found] = (index for index, item in enumerate(items) if is_named(item, name))
    return found


def is_named(item: Any, name: Any) -> bool:
    if not isinstance(item, dict):
        return equal(item, name)
    if isinstance(name, str):
        return name in item.values()
    # A number may be a quantity as well, so only an id can hold one that names the item.
    return any(equal(item[field], name) for field in item if field.lower().endswith("id"))


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _number(value: Any) -> Any:
    if not is_number(value):
        raise TypeError("not a number")
    return value


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function for numbers only, so that `+` joins no texts."""
    return lambda *values: function(*map(_number, values))


def _power(base: float, exponent: float) -> Any:
    if abs(exponent) > 64 or abs(base) >= 1e9:
        raise ValueError("too large to work out")
    return base**exponent


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _calculate(text: str, symbols: str) -> Any:
    """Arithmetic, in no other symbols than those that the tool has been seen to accept."""
    if not isinstance(text, str) or len(text) > _LONGEST_EXPRESSION:
        raise ValueError("not a short text")
    if not symbols_in(text) <= set(symbols):
        raise ValueError("a new symbol")
    return _value_of(ast.parse(text.strip(), mode="eval").body)


def _value_of(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=value):
            return _number(value)
        case ast.UnaryOp(op=op, operand=operand):
            return _ARITHMETIC[type(op)](_value_of(operand))
        case ast.BinOp(op=op, left=left, right=right):
            return _number(_ARITHMETIC[type(op)](_value_of(left), _value_of(right)))
    raise ValueError("not arithmetic")


def symbols_in(text: str) -> set[str]:
    """What an expression uses beyond digits, brackets and the four basic operations."""
    return set(text.replace("**", "↑").replace("//", "÷")) - set("0123456789+-*/(). ")


def _format(number: Any, spec: str) -> str:
    """As Python's `format`, except that "f" writes a number as a float does: 7 as `7.0`."""
    if spec == "f":
        return str(float(_number(number)))
    return format(number, spec)


def _sort(items: Any, field: str) -> list[Any]:
    if field:
        return sorted(items, key=operator.itemgetter(field))
    return sorted(items)


def _without(items: Any, name: Any) -> Any:
    if not isinstance(items, list | dict):
        raise TypeError("not a list or a map")
    rest = items.copy()
    del rest[index_of(name, items)]
    return rest


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise TypeError("not a scalar")
    return str(value)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": _numeric(operator.add),
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "round": _numeric(round),
    "format": _format,
    "calculate": _calculate,
    "count": len,
    "not": {True: False, False: True}.__getitem__,
    "upper": str.upper,
    "lower": str.lower,
    "text": lambda *parts: "".join(map(_text, parts)),
    "list": lambda *items: list(items),
    "join": lambda first, second: [*first, *second],
    "sort": _sort,
    "put": lambda items, key, value: items | {_text(key): value},
    "merge": lambda record, patch: {**record, **patch},
    "without": _without,
}


def parts_of(formula: Formula) -> Iterator[Formula]:
    """The formula, and every formula inside it."""
    yield formula
    match formula:
        case ["const" | "get", *_]:
            operands = []
        case ["object", base, fields]:
            operands = [base, *fields.values()]
        case _:
            operands = formula[1:]
    for operand in operands:
        yield from parts_of(operand)


def written(formula: Formula) -> str:
    """The formula for a person."""
    match formula:
        case ["const", value]:
            return json.dumps(value, ensure_ascii=False)
        case ["get", source] if source.endswith(")"):
            return str(source)  # a view's whole result
        case ["get", source, *path]:
            return ".".join([_written_input(source), *map(str, path)]).removeprefix("arguments.")
        case ["agree", first, *_] | ["format", first, _]:
            return written(first)
        case ["object", base, fields]:
            entries = [f"{field}: {written(part)}" for field, part in fields.items()]
            if base != ["const", {}]:
                is_a_whole_input = base[0] == "get" and len(base) == 2
                shown = _written_input(base[1]) if is_a_whole_input else written(base)
                entries.insert(0, f"...{shown}")
            return "{" + ", ".join(entries) + "}"
        case ["text", *parts]:
            return json.dumps("".join(map(_written_in_a_text, parts)), ensure_ascii=False)
        case ["+" | "-" | "*" | "/" as sign, left, right]:
            return f"({written(left)} {sign} {written(right)})"
        case ["calculate", text, _]:
            return f"calculate({written(text)})"
    return f"{formula[0]}({', '.join(map(written, formula[1:]))})"


def _written_input(name: str) -> str:
    """A rule's heading names its view, so `get_ticket(ticket_id)` is shown as `before`."""
    _, is_a_view, rest = name.rpartition(")")
    return f"before{rest}" if is_a_view else name


def _written_in_a_text(part: Formula) -> str:
    return str(part[1]) if part[0] == "const" else "{" + written(part) + "}"
