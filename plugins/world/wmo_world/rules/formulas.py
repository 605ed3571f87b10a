"""The small language that rules are written in. A formula is JSON: `[operator, *operands]`."""

import ast
import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wmo_world.calls import equal

Formula = list[Any]
Inputs = Mapping[str, Any]

NO_VALUE: Any = object()
# The inputs that the agent chose. The others are results.
ASKED = ("arguments", "write")

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if abs(power) <= 64 and abs(base) < 1e9 else None,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def result_of(formula: Formula, inputs: Inputs) -> Any:
    """The formula's value, or `NO_VALUE` where it does not apply to these inputs."""
    try:
        return _evaluate(formula, inputs)
    except (LookupError, TypeError, ValueError, ArithmeticError, SyntaxError, RecursionError):
        return NO_VALUE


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
            return _evaluate(base, inputs) | {k: _evaluate(f, inputs) for k, f in fields.items()}
        case ["each", items, body]:
            return [_evaluate(body, {**inputs, "item": item}) for item in _evaluate(items, inputs)]
        case ["edit", items, key, body]:
            whole, name = _evaluate(items, inputs), _evaluate(key, inputs)
            place = place_of(name, whole)
            whole = whole.copy()
            whole[place] = _evaluate(body, {**inputs, "item": whole[place]})
            return whole
        case [name, *operands]:
            return _FUNCTIONS[name](*(_evaluate(operand, inputs) for operand in operands))
    raise ValueError(formula)


def place_of(name: Any, items: Any) -> Any:
    """The key or index of the one item that is, or has a field that is, the name."""
    if isinstance(items, dict):
        return name
    [place] = (n for n, item in enumerate(items) if is_named(item, name))
    return place


def is_named(item: Any, name: Any) -> bool:
    if not isinstance(item, dict):
        return equal(item, name)
    # A number may be a quantity as well, so only an id can hold one that names the item.
    fields = (f for f in item if isinstance(name, str) or f.lower().endswith("id"))
    return any(equal(item[field], name) for field in fields)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*values: Any) -> Any:
        if not all(map(is_number, values)):
            raise TypeError("not a number")
        return function(*values)

    return checked


def _calculate(text: str, symbols: str) -> Any:
    """Arithmetic, in no other symbols than those that the tool has been seen to accept."""
    if not isinstance(text, str) or len(text) > 1000 or not symbols_in(text) <= set(symbols):
        raise ValueError(text)

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=number):
                return _numeric(operator.pos)(number)
            case ast.UnaryOp(op=op, operand=operand):
                return _ARITHMETIC[type(op)](value(operand))
            case ast.BinOp(op=op, left=left, right=right):
                return _numeric(operator.pos)(_ARITHMETIC[type(op)](value(left), value(right)))
        raise ValueError(text)

    return value(ast.parse(text.strip(), mode="eval").body)


def symbols_in(text: str) -> set[str]:
    return set(text.replace("**", "↑").replace("//", "÷")) - set("0123456789+-*/(). ")


def _without(items: Any, name: Any) -> Any:
    rest = items.copy() if isinstance(items, list | dict) else None
    del rest[place_of(name, items)]  # type: ignore[union-attr]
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
    "format": lambda number, spec: format(
        _numeric(float)(number) if spec == "f" else number, spec.strip("f") and spec
    ),
    "calculate": _calculate,
    "count": len,
    "not": {True: False, False: True}.__getitem__,
    "upper": str.upper,
    "lower": str.lower,
    "text": lambda *parts: "".join(map(_text, parts)),
    "list": lambda *items: list(items),
    "join": lambda first, second: [*first, *second],
    "sort": lambda items, field: sorted(items, key=operator.itemgetter(field) if field else None),
    "put": lambda items, key, value: items | {_text(key): value},
    "merge": lambda record, patch: {**record, **patch},
    "without": _without,
}


def parts_of(formula: Formula) -> Iterator[Formula]:
    yield formula
    if formula[0] == "object":
        formula = [*formula[:2], *formula[2].values()]
    for operand in formula[1:] if formula[0] not in ("const", "get") else ():
        yield from parts_of(operand)


def written(formula: Formula) -> str:
    """The formula for a person."""
    match formula:
        case ["const", value]:
            return json.dumps(value, ensure_ascii=False)
        case ["get", *path]:
            return ".".join(map(str, path)).removeprefix("arguments.")
        case ["agree", first, *_] | ["format", first, _]:
            return written(first)
        case ["object", base, fields]:
            start = [] if base == ["const", {}] else [f"...{written(base)}"]
            return "{" + ", ".join(start + [f"{k}: {written(f)}" for k, f in fields.items()]) + "}"
        case ["text", *parts]:
            pieces = (p[1] if p[0] == "const" else f"{{{written(p)}}}" for p in parts)
            return json.dumps("".join(map(str, pieces)), ensure_ascii=False)
        case ["+" | "-" | "*" | "/" as sign, left, right]:
            return f"({written(left)} {sign} {written(right)})"
        case ["calculate", text, _]:
            return f"calculate({written(text)})"
    return f"{formula[0]}({', '.join(map(written, formula[1:]))})"
