"""Follow a function and all that it calls, noting whether it runs an agent or has an effect."""

import ast
import dataclasses
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, cast

from .function_names import Names, imports_in
from .function_source import UNKNOWN, definitions_of, scope_of, unbound
from .known_code import (
    AGENT_METHODS,
    CHAIN_PARTS,
    CHANGING_METHODS,
    LOG_METHODS,
    READING_METHODS,
    RUNNERS,
    is_among,
    is_harmless,
    is_langchains,
    is_plain,
    module_of,
)


@dataclasses.dataclass
class Findings:
    """What has been found in a tool, and in the functions that it names."""

    is_agent: Callable[[object], bool]
    package: str
    has_agent: bool = False
    has_effect: bool = False
    seen: dict[tuple[int, ...], object] = dataclasses.field(default_factory=dict)

    def read(self, value: Any, foreign_arguments: bool = False) -> None:
        """Note what a call of `value` would do."""
        function, given = unbound(value)
        owner = value.__self__ if inspect.ismethod(value) else None
        key = (id(function), foreign_arguments, *map(id, given.values()))
        if key in self.seen:
            return
        self.seen[key] = value  # which keeps those ids from being used again
        if self.holds_agents(value) or is_among(value, RUNNERS):
            self.has_agent = True
        elif owner is not None and value.__name__ in AGENT_METHODS and self.is_runnable(owner):
            self.read(owner)
        elif is_langchains(value, "Runnable"):
            self.read_chain(value)
        elif is_harmless(value):
            return
        elif inspect.isfunction(function) and self.is_readable(function):
            definitions = definitions_of(function.__code__)
            self.has_effect |= not definitions
            for definition in definitions:
                names = Names(function, definition, given, foreign_arguments, self.holds_agents)
                _Body(self, names).read()
            if not definitions:
                named = scope_of(function)
                used = [*function.__code__.co_names, *function.__code__.co_freevars]
                self.has_agent |= any(self.is_agent(named.get(name)) for name in used)
        else:
            self.has_effect = True

    def read_chain(self, chain: Any) -> None:
        """A LangChain runnable. One with a model is a sub-agent only if it is the tool itself."""
        if is_langchains(chain, "BaseChatModel"):
            self.has_agent |= self.package == "langchain_core"
        elif is_langchains(chain, "RunnableSequence"):
            for step in chain.steps:
                self.read(step)
        elif is_langchains(chain, "RunnableBindingBase"):
            self.read(chain.bound)
        elif is_langchains(chain, "RunnableLambda"):
            self.read(getattr(chain, "func", None) or chain.afunc)
        elif not module_of(chain).startswith(CHAIN_PARTS):
            self.has_effect = True

    def is_runnable(self, value: object) -> bool:
        is_runner = is_among(value, RUNNERS)
        return is_runner or self.holds_agents(value) or is_langchains(value, "Runnable")

    def holds_agents(self, value: object) -> bool:
        items = list(value.values()) if isinstance(value, dict) else value
        if isinstance(items, list | tuple):
            return bool(items) and all(map(self.is_agent, items))
        return self.is_agent(value)

    def is_readable(self, function: FunctionType) -> bool:
        """Another library's code is not followed, and so counts as an effect."""
        package = module_of(function).partition(".")[0]
        is_installed = "-packages" in function.__code__.co_filename
        return package == self.package or not (is_installed or package in sys.stdlib_module_names)


class _Body:
    """One function's statements, which are read into the findings."""

    def __init__(self, findings: Findings, names: Names) -> None:
        self.findings = findings
        self.names = names

    def read(self) -> None:
        accounted = {id(n.value) for n in self.names.nodes if isinstance(n, ast.Attribute)}
        accounted |= {id(n.func) for n in self.names.nodes if isinstance(n, ast.Call)}
        accounted |= {id(part) for named in self.types() for part in ast.walk(named)}
        passed_on = {id(n.value) for n in self.names.nodes if isinstance(n, ast.keyword)}
        for node in self.names.nodes:
            if isinstance(node, ast.Call):
                self.read_call(node)
            elif isinstance(node, ast.Name | ast.Attribute) and id(node) not in accounted:
                value = self.names.value(node)
                if callable(value) or self.findings.holds_agents(value):
                    self.findings.read(value, foreign_arguments=True)  # others may call it
                elif value is not UNKNOWN and id(node) not in passed_on:
                    self.findings.has_effect |= not is_plain(value)  # as in `cache[key]`
            self.findings.has_effect |= self.has_effect(node)

    def types(self) -> Iterator[ast.expr]:
        """Where a class is only named, and is not handed to code that might call it."""
        for node in self.names.nodes:
            if isinstance(node, ast.AnnAssign):
                yield node.annotation
            elif isinstance(node, ast.Call) and self.names.value(node.func) is isinstance:
                yield from node.args[1:]
            elif isinstance(node, ast.Call) and self.names.value(node.func) is cast:
                yield from node.args[:1]

    def read_call(self, call: ast.Call) -> None:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        self.read_callee(call.func, any(map(self.names.is_foreign, arguments)))
        callee = self.names.value(call.func)
        if callee is map or callee is filter:
            self.read_callee(call.args[0], any(map(self.names.is_foreign, call.args[1:])))
        for keyword in call.keywords:
            if keyword.arg == "goto" and module_of(callee) == "langgraph.types":
                self.findings.has_agent = True
            elif keyword.arg in ("key", "default") and self.names.is_foreign(keyword.value):
                self.findings.has_effect = True
            elif keyword.arg == "file" and callee is print:
                is_terminal = ast.unparse(keyword.value) in ("sys.stdout", "sys.stderr")
                self.findings.has_effect |= not is_terminal

    def read_callee(self, callee: ast.expr, foreign_arguments: bool) -> None:
        if isinstance(callee, ast.Attribute) and self.read_method(callee.value, callee.attr):
            return
        if isinstance(callee, ast.Lambda) or getattr(callee, "id", None) in self.names.inner:
            self.findings.has_effect |= foreign_arguments  # its body is among the nodes
        else:
            self.findings.read(self.names.value(callee), foreign_arguments)

    def read_method(self, owner: ast.expr, name: str) -> bool:
        """Note a call of a method, if it is one that is known."""
        value = self.names.value(owner)
        if name in AGENT_METHODS and self.findings.is_runnable(value):
            self.findings.read(value)
            return True
        if name in AGENT_METHODS:
            return self.names.is_agent(owner)
        if name in LOG_METHODS:
            return isinstance(value, logging.Logger | logging.LoggerAdapter)
        if name in CHANGING_METHODS:
            return self.names.is_new(owner)
        self.findings.has_agent |= self.findings.holds_agents(value)
        return name in READING_METHODS and not self.names.is_foreign(owner)

    def has_effect(self, node: ast.AST) -> bool:
        """Whether this does something other than by a call."""
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return not self.names.is_new(node.value)
        if isinstance(node, ast.Attribute):
            return isinstance(self.names.value(node), property)
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            is_literal = isinstance(node.value, ast.Constant | ast.JoinedStr)
            is_own = is_literal or self.names.is_new(node.target)
            return self.names.is_foreign(node.target) or not is_own
        if isinstance(node, ast.withitem):
            return not isinstance(node.context_expr, ast.Call)
        if isinstance(node, ast.Await):
            return not isinstance(node.value, ast.Call) and self.names.is_foreign(node.value)
        if isinstance(node, ast.Import | ast.ImportFrom):
            return any(value is UNKNOWN for _, value in imports_in([node]))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return bool(node.decorator_list)
        return isinstance(node, ast.Global | ast.Nonlocal | ast.ClassDef | ast.Match)
