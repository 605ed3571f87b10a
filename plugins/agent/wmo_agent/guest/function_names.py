"""Say what the names in a function stand for, as far as that is known before it runs."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from .function_source import UNKNOWN, Definition, scope_of
from .known_code import AGENT_METHODS, APPLICATION, RUNNERS, is_among, is_harmless, is_plain

NEW_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.BinOp)


class Names:
    """The nodes of one function's body, with the values of the names in them."""

    def __init__(
        self,
        function: FunctionType,
        definition: Definition,
        given: dict[str, Any],
        foreign_arguments: bool,
        holds_agents: Callable[[object], bool],
    ) -> None:
        self.holds_agents = holds_agents
        body = definition.body if isinstance(definition.body, list) else [definition.body]
        self.nodes = [node for statement in body for node in ast.walk(statement)]
        parameters = [node for node in ast.walk(definition) if isinstance(node, ast.arg)]
        self.parameters = {node.arg for node in parameters}
        self.foreign = {
            node.arg
            for node in parameters
            if foreign_arguments or re.search("InjectedToolArg|InjectedStore", ast.unparse(node))
        }
        self.assigned: dict[str, list[ast.expr]] = {}
        for name, source in _assignments(self.nodes):
            self.assigned.setdefault(name, []).append(source)
        outer = {k: v for k, v in scope_of(function).items() if k not in self.parameters}
        self.values = {**outer, **given, **dict(imports_in(self.nodes))}
        self.inner = {
            n.name for n in self.nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        }

    def value(self, node: ast.expr) -> Any:
        """What a dotted name stands for, where that is known before the function runs."""
        if isinstance(node, ast.Name) and node.id not in self.assigned:
            return self.values.get(node.id, UNKNOWN)
        if not isinstance(node, ast.Attribute) or (owner := self.value(node.value)) is UNKNOWN:
            return UNKNOWN
        found = inspect.getattr_static(owner, node.attr, UNKNOWN)
        if isinstance(found, classmethod | staticmethod):
            return getattr(owner, node.attr)
        is_method = inspect.isfunction(found) and getattr(type(owner), node.attr, None) is found
        return found.__get__(owner) if is_method else found

    def is_agent(self, node: ast.expr, depth: int = 0) -> bool:
        if isinstance(node, ast.Name) and node.id in self.assigned:
            sources = self.assigned[node.id]
            return depth < 5 and all(self.is_agent(source, depth + 1) for source in sources)
        if isinstance(node, ast.Subscript):
            return self.is_agent(node.value, depth)
        if isinstance(node, ast.IfExp):
            return self.is_agent(node.body, depth) and self.is_agent(node.orelse, depth)
        if isinstance(node, ast.Call):
            if getattr(node.func, "attr", None) in ("get", "values", "clone", "with_config"):
                return not node.args[1:] and self.is_agent(node.func.value, depth)  # type: ignore[attr-defined]
            return is_among(self.value(node.func), RUNNERS)
        return self.holds_agents(self.value(node))

    def is_new(self, node: ast.expr) -> bool:
        """Whether this names a container that the function made, and so may change."""
        name = getattr(node, "id", "")
        if name in self.parameters or name not in self.assigned:
            return False
        return all(
            isinstance(source, NEW_CONTAINERS)
            or isinstance(getattr(source, "slice", None), ast.Slice)
            or (isinstance(source, ast.Call) and self.value(source.func) in (list, dict, set))
            for source in self.assigned[name]
        )

    def is_foreign(self, node: ast.AST, through: frozenset[str] = frozenset()) -> bool:
        """Whether this may be, or hold, an object of the application's and not plain data."""
        if isinstance(node, ast.JoinedStr):
            return False
        if isinstance(node, ast.Call):
            method = getattr(node.func, "attr", None)
            if method in AGENT_METHODS:
                return False
            parts = [*node.args, *node.keywords]
            callee = self.value(node.func)
            if not is_harmless(callee) and not is_among(callee, RUNNERS):
                parts.append(node.func)
            return any(self.is_foreign(part, through) for part in parts)
        if (
            isinstance(node, ast.Name | ast.Attribute)
            and (value := self.value(node)) is not UNKNOWN
        ):
            return not is_plain(value) and not self.holds_agents(value)
        if isinstance(node, ast.Name):
            if node.id in self.foreign or node.id not in {*self.parameters, *self.assigned}:
                return True
            sources = [] if node.id in through else self.assigned.get(node.id, [])
            return any(self.is_foreign(source, through | {node.id}) for source in sources)
        if isinstance(node, ast.Constant):
            return node.value in APPLICATION
        if isinstance(node, ast.Attribute) and node.attr in APPLICATION:
            return True
        return any(self.is_foreign(child, through) for child in ast.iter_child_nodes(node))


def _assignments(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Each local name, with an expression that its value comes from."""
    for node in nodes:
        targets: list[Any] = []
        source: Any = None
        if isinstance(node, ast.Assign):
            targets, source = node.targets, node.value
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
            targets, source = [node.target], node.value
        elif isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
            targets, source = [node.target], ast.Subscript(node.iter, ast.Constant(0))
        elif isinstance(node, ast.withitem):
            targets, source = [node.optional_vars], node.context_expr
        for target in filter(None, targets if source else ()):
            whole = source if isinstance(target, ast.Name) else ast.Starred(source)
            for part in ast.walk(target):
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                    yield part.id, whole


def imports_in(nodes: list[ast.AST]) -> Iterator[tuple[str, Any]]:
    """What the function imports. A module that is not loaded yet is unknown."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                module = None if node.level else sys.modules.get(node.module or "")
                yield alias.asname or alias.name, getattr(module, alias.name, UNKNOWN)
            else:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                yield (
                    alias.asname or name,
                    sys.modules[name] if alias.name in sys.modules else UNKNOWN,
                )
