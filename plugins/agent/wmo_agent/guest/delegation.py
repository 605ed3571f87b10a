"""Tell a tool that only hands work to another agent from one that does work of its own.

The tool's source is read, and nothing of it is run. Whatever is not known to be harmless counts
as an effect, so a doubt never lets a real tool run.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import dataclasses
import functools
import inspect
import linecache
import logging
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, Literal, cast

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUILTINS = _words("""abs all any bool dict enumerate filter float format frozenset getattr hasattr
    int isinstance len list map max min next print range repr reversed round set sorted str sum
    tuple type zip""")
# Each is a module, or a module and a name.
HARMLESS = _words("""json.dumps json.loads re textwrap copy math typing.cast uuid.uuid4
    dataclasses.asdict dataclasses.is_dataclass dataclasses.replace
    asyncio.tasks.gather asyncio.tasks.wait_for
    asyncio.runners.run asyncio.timeouts.timeout logging.getLogger logging.debug logging.info
    logging.warning logging.error logging.exception agents.items agents.run_config
    agents.model_settings agents.tracing.create pydantic_ai.messages pydantic_ai.usage
    pydantic_ai.settings langchain_core.messages langgraph.types""")
RUNNERS = _words("""agents.run.Runner agents.agent.Agent pydantic_ai.agent.Agent
    langchain.agents.factory.create_agent
    langgraph.prebuilt.chat_agent_executor.create_react_agent""")
CHAIN_PARTS = ("langchain_core.prompts", "langchain_core.output_parsers")
AGENT_METHODS = _words("""run run_sync run_stream run_streamed iter invoke ainvoke stream astream
    batch abatch clone with_config""")
LOG_METHODS = _words("debug info warning error exception critical log")
READING_METHODS = _words("""capitalize copy count endswith find format get index items join keys
    lower lstrip partition removeprefix removesuffix replace rsplit rstrip split splitlines
    startswith strip title upper values model_copy model_dump model_dump_json all_messages
    new_messages usage get_output stream_text stream_events final_output_as to_input_list text""")
CHANGING_METHODS = _words("add append extend insert pop remove reverse setdefault sort update")
# Through these a framework passes the application's own objects, such as a database's client.
APPLICATION = _words("deps context store configurable")
NEW_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.BinOp)
UNKNOWN = object()


def classify(
    function: Callable[..., Any] | None, is_agent: Callable[[object], bool]
) -> Literal["tool", "delegates", "mixed"]:
    """It "delegates" if it runs an agent or hands over to one, and is "mixed" if it does more."""
    findings = _Findings(is_agent, _module(function).partition(".")[0])
    try:
        findings.read(function)
    except Exception:  # the user's objects may fail when they are merely looked at
        findings.has_effect = True
    if not findings.has_agent:
        return "tool"
    return "mixed" if findings.has_effect else "delegates"


@dataclasses.dataclass
class _Findings:
    """What has been found in a tool, and in the functions that it names."""

    is_agent: Callable[[object], bool]
    package: str
    has_agent: bool = False
    has_effect: bool = False
    seen: dict[tuple[int, ...], object] = dataclasses.field(default_factory=dict)

    def read(self, value: Any, foreign_arguments: bool = False) -> None:
        """Note what a call of `value` would do."""
        function, given = _unbound(value)
        owner = value.__self__ if inspect.ismethod(value) else None
        key = (id(function), foreign_arguments, *map(id, given.values()))
        if key in self.seen:
            return
        self.seen[key] = value  # which keeps those ids from being used again
        if self.holds_agents(value) or _is_among(value, RUNNERS):
            self.has_agent = True
        elif owner is not None and value.__name__ in AGENT_METHODS and self.is_runnable(owner):
            self.read(owner)
        elif _is_langchains(value, "Runnable"):
            self.read_chain(value)
        elif _is_harmless(value):
            return
        elif inspect.isfunction(function) and self.is_readable(function):
            definitions = _definitions(function.__code__)
            self.has_effect |= not definitions
            for definition in definitions:
                _Body(self, function, definition, given, foreign_arguments).read()
            if not definitions:
                named = _scope(function)
                names = [*function.__code__.co_names, *function.__code__.co_freevars]
                self.has_agent |= any(self.is_agent(named.get(name)) for name in names)
        else:
            self.has_effect = True

    def read_chain(self, chain: Any) -> None:
        """A LangChain runnable. One with a model is a sub-agent only if it is the tool itself."""
        if _is_langchains(chain, "BaseChatModel"):
            self.has_agent |= self.package == "langchain_core"
        elif _is_langchains(chain, "RunnableSequence"):
            for step in chain.steps:
                self.read(step)
        elif _is_langchains(chain, "RunnableBindingBase"):
            self.read(chain.bound)
        elif _is_langchains(chain, "RunnableLambda"):
            self.read(getattr(chain, "func", None) or chain.afunc)
        elif not _module(chain).startswith(CHAIN_PARTS):
            self.has_effect = True

    def is_runnable(self, value: object) -> bool:
        is_runner = _is_among(value, RUNNERS)
        return is_runner or self.holds_agents(value) or _is_langchains(value, "Runnable")

    def holds_agents(self, value: object) -> bool:
        items = list(value.values()) if isinstance(value, dict) else value
        if isinstance(items, list | tuple):
            return bool(items) and all(map(self.is_agent, items))
        return self.is_agent(value)

    def is_readable(self, function: FunctionType) -> bool:
        """Another library's code is not followed, and so counts as an effect."""
        package = _module(function).partition(".")[0]
        is_installed = "-packages" in function.__code__.co_filename
        return package == self.package or not (is_installed or package in sys.stdlib_module_names)


class _Body:
    """One function's source, with the values of the names in it."""

    def __init__(
        self,
        findings: _Findings,
        function: FunctionType,
        definition: Definition,
        given: dict[str, Any],
        foreign_arguments: bool,
    ) -> None:
        self.findings = findings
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
        outer = {k: v for k, v in _scope(function).items() if k not in self.parameters}
        self.values = {**outer, **given, **dict(_imports(self.nodes))}
        self.inner = {
            n.name for n in self.nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        }

    def read(self) -> None:
        accounted = {id(n.value) for n in self.nodes if isinstance(n, ast.Attribute)}
        accounted |= {id(n.func) for n in self.nodes if isinstance(n, ast.Call)}
        accounted |= {id(part) for named in self.types() for part in ast.walk(named)}
        passed_on = {id(n.value) for n in self.nodes if isinstance(n, ast.keyword)}
        for node in self.nodes:
            if isinstance(node, ast.Call):
                self.read_call(node)
            elif isinstance(node, ast.Name | ast.Attribute) and id(node) not in accounted:
                value = self.value(node)
                if callable(value) or self.findings.holds_agents(value):
                    self.findings.read(value, foreign_arguments=True)  # others may call it
                elif value is not UNKNOWN and id(node) not in passed_on:
                    self.findings.has_effect |= not _is_plain(value)  # as in `cache[key]`
            self.findings.has_effect |= self.has_effect(node)

    def types(self) -> Iterator[ast.expr]:
        """Where a class is only named, and is not handed to code that might call it."""
        for node in self.nodes:
            if isinstance(node, ast.AnnAssign):
                yield node.annotation
            elif isinstance(node, ast.Call) and self.value(node.func) is isinstance:
                yield from node.args[1:]
            elif isinstance(node, ast.Call) and self.value(node.func) is cast:
                yield from node.args[:1]

    def read_call(self, call: ast.Call) -> None:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        self.read_callee(call.func, any(map(self.is_foreign, arguments)))
        callee = self.value(call.func)
        if callee is map or callee is filter:
            self.read_callee(call.args[0], any(map(self.is_foreign, call.args[1:])))
        for keyword in call.keywords:
            if keyword.arg == "goto" and _module(callee) == "langgraph.types":
                self.findings.has_agent = True
            elif keyword.arg in ("key", "default") and self.is_foreign(keyword.value):
                self.findings.has_effect = True

    def read_callee(self, callee: ast.expr, foreign_arguments: bool) -> None:
        if isinstance(callee, ast.Attribute) and self.read_method(callee.value, callee.attr):
            return
        if isinstance(callee, ast.Lambda) or getattr(callee, "id", None) in self.inner:
            self.findings.has_effect |= foreign_arguments  # its body is among the nodes
        else:
            self.findings.read(self.value(callee), foreign_arguments)

    def read_method(self, owner: ast.expr, name: str) -> bool:
        """Note a call of a method, if it is one that is known."""
        value = self.value(owner)
        if name in AGENT_METHODS and self.findings.is_runnable(value):
            self.findings.read(value)
            return True
        if name in AGENT_METHODS:
            return self.is_agent(owner)
        if name in LOG_METHODS:
            return isinstance(value, logging.Logger | logging.LoggerAdapter)
        if name in CHANGING_METHODS:
            return self.is_new(owner)
        self.findings.has_agent |= self.findings.holds_agents(value)
        return name in READING_METHODS and not self.is_foreign(owner)

    def has_effect(self, node: ast.AST) -> bool:
        """Whether this does something other than by a call."""
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return not self.is_new(node.value)
        if isinstance(node, ast.Attribute):
            return isinstance(self.value(node), property)
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            is_plain = isinstance(node.value, ast.Constant | ast.JoinedStr)
            return self.is_foreign(node.target) or not (is_plain or self.is_new(node.target))
        if isinstance(node, ast.withitem):
            return not isinstance(node.context_expr, ast.Call)
        if isinstance(node, ast.Await):
            return not isinstance(node.value, ast.Call) and self.is_foreign(node.value)
        if isinstance(node, ast.Import | ast.ImportFrom):
            return any(value is UNKNOWN for _, value in _imports([node]))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return bool(node.decorator_list)
        return isinstance(node, ast.Global | ast.Nonlocal | ast.ClassDef | ast.Match)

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
            return _is_among(self.value(node.func), RUNNERS)
        return self.findings.holds_agents(self.value(node))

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
            if not _is_harmless(callee) and not _is_among(callee, RUNNERS):
                parts.append(node.func)
            return any(self.is_foreign(part, through) for part in parts)
        if (
            isinstance(node, ast.Name | ast.Attribute)
            and (value := self.value(node)) is not UNKNOWN
        ):
            return not _is_plain(value) and not self.findings.holds_agents(value)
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


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, Any]]:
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


def _unbound(value: Any) -> tuple[Any, dict[str, Any]]:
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
    return value, {name: given for name, given in bound.arguments.items() if not _is_plain(given)}


def _scope(function: FunctionType) -> dict[str, Any]:
    scope = {**vars(builtins), **function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        scope[name] = UNKNOWN
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            scope[name] = cell.cell_contents
    return scope


def _definitions(code: CodeType) -> list[Definition]:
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


def _module(value: object) -> str:
    """Where a value's code is. A function's `__module__` may be that of one that it wraps."""
    function = getattr(value, "__func__", value) if inspect.ismethod(value) else value
    if inspect.isfunction(function):
        return str(function.__globals__.get("__name__"))
    return str(getattr(value, "__module__", ""))


def _is_among(value: object, names: frozenset[str]) -> bool:
    if not (inspect.isroutine(value) or isinstance(value, type)):
        return False
    full = f"{_module(value)}.{getattr(value, '__qualname__', '')}."
    return any(full.startswith(f"{name}.") for name in names)


def _is_langchains(value: object, name: str) -> bool:
    bases = type(value).__mro__
    return any(b.__name__ == name and b.__module__.startswith("langchain_core.") for b in bases)


def _is_harmless(value: Any) -> bool:
    if any(value is getattr(builtins, name) for name in BUILTINS) or _is_among(value, HARMLESS):
        return True
    if not isinstance(value, type):
        return False
    if issubclass(value, BaseException) or hasattr(value, "__total__"):  # the latter: a TypedDict
        return True
    return _is_a_record(value)


def _is_a_record(cls: Any) -> bool:
    """A pydantic model or a dataclass that adds no code of its own to being built."""
    if _module(cls.__init__) == "pydantic.main":
        hooks = cls.__pydantic_decorators__
        return not (hooks.field_validators or hooks.model_validators or cls.__pydantic_post_init__)
    if not dataclasses.is_dataclass(cls) or hasattr(cls, "__post_init__"):
        return False
    return inspect.getfile(cls.__init__) == "<string>"  # type: ignore[misc]


def _is_plain(value: object, depth: int = 0) -> bool:
    if type(value) in (dict, list, tuple, set, frozenset):
        items: Any = value.values() if isinstance(value, dict) else value
        return depth < 8 and all(_is_plain(item, depth + 1) for item in items)
    return value is None or isinstance(value, str | int | float | bytes)
