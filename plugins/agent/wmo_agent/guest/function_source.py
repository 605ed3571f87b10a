"""Find the source of a callable, and the values that it was given. Nothing of it is run."""

import ast
import builtins
import contextlib
import functools
import inspect
import linecache
from types import CodeType, FunctionType
from typing import Any

from .known_code import is_plain

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
UNKNOWN = object()


def unbound(value: Any) -> tuple[Any, dict[str, Any]]:
    """The function behind a callable, and those of its parameters that have a value already."""
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    if isinstance(value, functools.partial):
        value, args, keywords = value.func, value.args, value.keywords
    if not isinstance(value, type) and inspect.isfunction(vars(type(value)).get("__call__")):
        value = value.__call__
    if inspect.ismethod(value):
        value, args = value.__func__, (value.__self__, *args)
    if not inspect.isfunction(value):
        return value, {}
    bound = inspect.signature(value, follow_wrapped=False).bind_partial(*args, **keywords)
    bound.apply_defaults()
    return value, {name: given for name, given in bound.arguments.items() if not is_plain(given)}


def scope_of(function: FunctionType) -> dict[str, Any]:
    scope = {**vars(builtins), **function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        scope[name] = UNKNOWN
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            scope[name] = cell.cell_contents
    return scope


def definitions_of(code: CodeType) -> list[Definition]:
    """A function's source. Lambdas that share a line cannot be told apart, so all are given."""
    return [
        node
        for node in _functions_in("".join(linecache.getlines(code.co_filename)))
        if getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]


@functools.lru_cache(maxsize=64)
def _functions_in(source: str) -> list[Definition]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, Definition)]
