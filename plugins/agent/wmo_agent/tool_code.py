"""Read a project's source for the code that a tool would run, and for what it would leave."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from wmo_core import AgentTool

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_CONTEXT = re.compile(r"RunContext|ToolContext|ToolRuntime|^(ctx|context|wrapper|runtime)\b")
_MUTATORS = {"append", "add", "update", "extend", "pop", "remove", "setdefault", "clear"}
_NOT_FIELDS = {"context", "deps", "state", "messages"}


class ToolCode:
    """The Python among a project's `files`. Names are matched as text, so it may find too much."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._trees: dict[str, ast.Module] = {}

    @classmethod
    def after(cls, files: Mapping[str, str], changes: Mapping[str, str | None]) -> "ToolCode":
        sources = {path: files[path] for path in files if path.endswith(".py")}
        return cls(sources | {path: text or "" for path, text in changes.items()})

    def behind(self, tool: AgentTool) -> list[ast.stmt]:
        """Its body, and the functions and constants that this uses, in any file of the project."""
        statements = [one for function in self._functions_of(tool) for one in _body_of(function)]
        waiting = [(tool.path, statement, _attributes_in(statement)) for statement in statements]
        seen = set(waiting)
        while waiting:
            path, statement, attributes = waiting.pop()
            for place, used in self._used_by(path, statement, set(attributes)):
                # With `settings = Settings()`, what is asked of `settings` is asked of the class.
                asked = attributes if isinstance(used, ast.Assign | ast.AnnAssign) else frozenset()
                step = (place, used, _attributes_in(used) | asked)
                if step not in seen:
                    seen.add(step)
                    statements.append(used)
                    waiting.append(step)
        return list(dict.fromkeys(statements))

    def data_behind(self, tool: AgentTool, paths: Iterable[str]) -> list[str]:
        """Those of these files that its code names, as "cancel.sql" or as f"sql/{name}.sql"."""
        nodes = [node for statement in self.behind(tool) for node in ast.walk(statement)]
        values = [node.value for node in nodes if isinstance(node, ast.Constant)]
        texts = [value for value in values if isinstance(value, str) and " " not in value]
        words = {word for text in texts for word in text.split("/")}
        return [
            str(path)
            for path in map(PurePosixPath, paths)
            if path.name in words
            or (words & {path.suffix, f"*{path.suffix}"} and words & {path.stem, path.parent.name})
        ]

    def approvals_of(self, tool: AgentTool) -> list[ast.keyword]:
        """wmo grants every approval, so it cannot show what asking for one would do."""
        decorators = [one for found in self._functions_of(tool) for one in found.decorator_list]
        nodes = [node for decorator in decorators for node in ast.walk(decorator)]
        return [n for n in nodes if isinstance(n, ast.keyword) and "approval" in (n.arg or "")]

    def lost_fields(self, tools: Iterable[AgentTool], paths: Iterable[str]) -> dict[str, str]:
        """For each tool, a field that it sets on the run's context, and that other code reads."""
        tools = list(tools)
        in_tools = {node for tool in tools for one in self.behind(tool) for node in ast.walk(one)}
        read = set()
        for path in paths:
            read |= _fields_read(
                node for node in ast.walk(self._tree(path)) if node not in in_tools
            )
        lost = {}
        for tool in tools:
            for function in self._functions_of(tool):
                for field in sorted(read.intersection(_fields_set(function))):
                    lost[tool.name] = field
        return lost

    def _functions_of(self, tool: AgentTool) -> list[_Function]:
        nodes = ast.walk(self._tree(tool.path))
        return [
            node for node in nodes if isinstance(node, _Function) and node.name == tool.function
        ]

    def _used_by(
        self, path: str, statement: ast.stmt, attributes: set[str]
    ) -> Iterator[tuple[str, ast.stmt]]:
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        for found in self._definitions(path, names, attributes):
            yield path, found
        for node in ast.walk(self._tree(path)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name.partition(".")[0]) in names:
                        yield from self._imported(node, alias.name, attributes)

    def _imported(
        self, statement: ast.Import | ast.ImportFrom, name: str, attributes: set[str]
    ) -> Iterator[tuple[str, ast.stmt]]:
        """`name` is a module, of which the attributes are used, or else something in one."""
        module = (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
        for dotted, names in ((f"{module}.{name}", attributes), (module, {name})):
            for path in self._files_of(dotted):
                for found in self._definitions(path, names, attributes):
                    yield path, found

    def _definitions(self, path: str, names: set[str], attributes: set[str]) -> Iterator[ast.stmt]:
        """The functions and constants of these names, and the members with these attributes'."""
        for node in self._tree(path).body:
            if isinstance(node, _Function) and node.name in names:
                yield from _body_of(node)
            elif _assigns(node, names):
                yield node
            elif isinstance(node, ast.ClassDef):
                wanted = attributes | {"__init__"} if node.name in names else attributes
                for member in node.body:
                    if isinstance(member, _Function) and member.name in wanted:
                        yield from _body_of(member)
                    elif _assigns(member, attributes):
                        yield member

    def _files_of(self, module: str) -> list[str]:
        parts = tuple(filter(None, module.split(".")))
        return [path for path in self._files if parts and _module_of(path)[-len(parts) :] == parts]

    def _tree(self, path: str) -> ast.Module:
        if path not in self._trees:
            source = self._files.get(path, "").encode(errors="surrogateescape")
            try:
                self._trees[path] = ast.parse(source)
            except (SyntaxError, ValueError):
                self._trees[path] = ast.parse("")
        return self._trees[path]


def lost_field(tool: str, field: str) -> str:
    return (
        f"the tool {tool} sets {field} in the run's context, and the agent reads that. "
        "The world answers in the tool's place, and sets nothing."
    )


def _module_of(path: str) -> tuple[str, ...]:
    if not path.endswith(".py"):
        return ()
    return PurePosixPath(path.removesuffix(".py").removesuffix("__init__")).parts


def _attributes_in(statement: ast.stmt) -> frozenset[str]:
    return frozenset(node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute))


def _assigns(node: ast.stmt, names: set[str]) -> bool:
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return False
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return any(isinstance(target, ast.Name) and target.id in names for target in targets)


def _body_of(function: _Function) -> list[ast.stmt]:
    return function.body[1:] if ast.get_docstring(function) else function.body


def _fields_set(function: _Function) -> Iterator[str]:
    """As by `ctx.context.seen = True`, `ctx.deps.seen.add(x)` or `Command(update={"seen": x})`."""
    contexts = {arg.arg for arg in function.args.args if _is_a_context(arg)}
    for node in ast.walk(function):
        written: ast.expr | None = None
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            written = node
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            written = node.func.value if node.func.attr in _MUTATORS else None
        elif isinstance(node, ast.keyword) and node.arg == "update":
            keys = node.value.keys if isinstance(node.value, ast.Dict) else []
            yield from {str(k.value) for k in keys if isinstance(k, ast.Constant)} - _NOT_FIELDS
        root, *steps = re.findall(r"\w+", ast.unparse(written)) if written else [""]
        if root in contexts:
            yield from [step for step in steps if step not in _NOT_FIELDS][:1]


def _is_a_context(parameter: ast.arg) -> bool:
    annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
    return bool(_CONTEXT.search(f"{parameter.arg} {annotation}"))


def _fields_read(nodes: Iterable[ast.AST]) -> set[str]:
    """As by `context.seen`, `state["seen"]` or `state.get("seen")`."""
    read = set()
    for node in nodes:
        key = None
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            read.add(node.attr)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            key = node.slice
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".get") and node.args:
            key = node.args[0]
        if isinstance(key, ast.Constant):
            read.add(str(key.value))
    return read
