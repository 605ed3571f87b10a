"""Read the calls that a person says were right, from JSON or from `escalate(order_id="O1")`."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from wmo_core import ToolCall, ToolSpec, UsageError, suggest

NO_CALLS = ("none", "[]")
_FORM = 'Write each call as TOOL(NAME="value"), with ";" or a new line between, or write "none".'
_STRAIGHT_QUOTES = str.maketrans("“”„‘’", '"""\'\'')  # noqa: RUF001
_JSON_WORDS = {"true": True, "false": False, "null": None}


def right_calls(given: object, tools: Sequence[ToolSpec]) -> list[ToolCall] | None:
    """None if nothing is given, and no calls for "none". A mistake is a `UsageError`."""
    if isinstance(given, str):
        text = given.strip()
        if not text:
            return None
        given = [] if text.casefold() in NO_CALLS else _parsed(text)
    if given is None:
        return None
    calls = [_as_call(one) for one in (given if isinstance(given, list) else [given])]
    for call in calls:
        _check(call, tools)
    return calls


def as_text(calls: Sequence[ToolCall] | None) -> str:
    """Calls as `right_calls` reads them."""
    if not calls:
        return "" if calls is None else "none"
    if not all(name.isidentifier() for call in calls for name in [call.name, *call.arguments]):
        return json.dumps([call.model_dump(include={"name", "arguments"}) for call in calls])
    lines = []
    for call in calls:
        arguments = [f"{name}={value!r}" for name, value in call.arguments.items()]
        lines.append(f"{call.name}({', '.join(arguments)})")
    return "\n".join(lines)


def _parsed(text: str) -> object:
    """Spreadsheets curl quotes as they are typed."""
    for version in (text, text.translate(_STRAIGHT_QUOTES)):
        for parse in (json.loads, _python_calls):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(version)
    raise UsageError(f"cannot read the calls {text!r:.80}. {_FORM}")


def _python_calls(text: str) -> list[object]:
    calls: list[object] = []
    for statement in ast.parse(text).body:
        if not isinstance(statement, ast.Expr):
            raise ValueError("not a call")
        value = statement.value
        nodes = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
        calls += map(_python_call, nodes)
    return calls


def _python_call(node: ast.expr) -> object:
    if not isinstance(node, ast.Call):
        return _literal(node)
    if node.args or any(keyword.arg is None for keyword in node.keywords):
        raise ValueError("an argument has no name")
    name = ast.unparse(node.func).replace(" ", "")
    return {"name": name, "arguments": {one.arg: _literal(one.value) for one in node.keywords}}


def _literal(node: ast.expr) -> Any:
    """The value as JSON would hold it."""
    return json.loads(json.dumps(ast.literal_eval(_JsonWords().visit(node)), allow_nan=False))


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _as_call(value: object) -> ToolCall:
    """A call as wmo writes it, or as OpenAI does."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if isinstance(value, dict) and value.keys() <= {"name", "arguments", "id"}:
        name, arguments = value.get("name"), value.get("arguments", {})
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        if isinstance(name, str) and isinstance(arguments, dict):
            return ToolCall(name=name, arguments=arguments)
    raise UsageError(f'{value!r:.80} is not a call, with a "name" and "arguments". {_FORM}')


def _check(call: ToolCall, tools: Sequence[ToolSpec]) -> None:
    known = {tool.name: tool for tool in tools}
    if call.name not in known:
        raise UsageError(f'the world has no tool "{call.name}". {suggest(call.name, known)}')
    declared = known[call.name].parameters.get("properties", {})
    for name in call.arguments:
        if declared and name not in declared:
            raise UsageError(f'{call.name} has no argument "{name}". {suggest(name, declared)}')
        schema = declared.get(name)
        wanted = schema.get("type") if isinstance(schema, dict) else None
        is_text = isinstance(call.arguments[name], str)
        if wanted in ("integer", "number", "boolean", "array", "object") and is_text:
            raise UsageError(f'the "{name}" of {call.name} is not text. Leave its quotes out.')
        if wanted == "string" and isinstance(call.arguments[name], int | float):
            raise UsageError(f'the "{name}" of {call.name} is text. Put it in quotes.')
