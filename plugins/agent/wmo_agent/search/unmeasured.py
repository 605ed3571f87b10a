"""Find changes to code that never runs in an episode, since the world answers in its place."""

import ast
from collections.abc import Iterable, Mapping

from wmo_core import AgentTool

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def changed_tools(
    tools: Iterable[AgentTool], old: Mapping[str, str], changes: Mapping[str, str | None]
) -> list[str]:
    """The tools whose bodies differ. A docstring, a signature or a decorator is free to change."""
    changed = []
    for tool in tools:
        if tool.path in changes and tool.path in old:
            before = _bodies(old[tool.path], tool.function)
            if before != _bodies(changes[tool.path] or "", tool.function):
                changed.append(tool.name)
    return list(dict.fromkeys(changed))


def _bodies(source: str, name: str) -> list[str]:
    """The code of each function of that name, and of those in the same file that it calls."""
    try:
        tree = ast.parse(source.encode(errors="surrogateescape"))
    except (SyntaxError, ValueError):
        return []
    functions = [node for node in ast.walk(tree) if isinstance(node, _Function)]
    wanted, bodies = [name], []
    for current in wanted:  # it grows on the way
        for function in functions:
            if function.name == current:
                body = function.body[1:] if ast.get_docstring(function) else function.body
                bodies += [ast.dump(statement) for statement in body]
                wanted += [used for used in _names_in(body) if used not in wanted]
    return bodies


def _names_in(body: list[ast.stmt]) -> list[str]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))
