"""Find the data files that Python source names in string literals, and does not itself write."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

_LARGEST = 16 << 20
_NOT_DATA = re.compile(r".*\.(log|py|env)|\.env\..*")  # output, code and keys
_WRITING_MODE = re.compile(r"[bt]?([wax]|r[bt]?\+)[bt+]*")
# Methods that write the path that they are called on, and calls that write a path they are given.
_WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink"}
_WRITING_CALLS = re.compile(
    r"(.*\.)?(connect|\w*FileHandler|basicConfig|to_(csv|json|parquet|pickle)|savez?|savetxt)"
    r"|(shelve|dbm|os)\.open|os\.(replace|rename|remove|unlink)"
)
# Calls whose result is their arguments, joined into one path.
_PATH_CALLS = {"Path", "join", "joinpath", "with_name", "str", "abspath", "resolve", "expanduser"}
_MOST_STEPS = 6  # how far a path is followed through variables

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_by(modules: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """The small files that these modules name, beside one of them or in one of the `folders`.

    `open("policy.json")` gives policy.json. With `LOG = "calls.txt"` and `open(LOG, "a")`,
    calls.txt is left out.
    """
    source = _Source(modules)
    places = {*folders, *(module.parent for module in modules)}
    written = {Path(path).name for path in source.written_paths()}
    found = set()
    for place, path in product(places, source.named_paths()):
        with suppress(OSError, RuntimeError, ValueError):  # any text may come here
            file = place / Path(path).expanduser()
            if file.name not in written and _is_small_data(file):
                found.add(file.resolve())
    return sorted(found)


def _is_small_data(file: Path) -> bool:
    return not _NOT_DATA.fullmatch(file.name) and file.is_file() and file.stat().st_size <= _LARGEST


class _Source:
    """The syntax of some modules, with what each variable and parameter may hold."""

    def __init__(self, modules: Sequence[Path]) -> None:
        self._nodes: list[ast.AST] = []
        for module in modules:
            with suppress(OSError, SyntaxError, ValueError):
                self._nodes += ast.walk(ast.parse(module.read_bytes()))
        functions = [node for node in self._nodes if isinstance(node, _Function)]
        self._function_of = {node: one for one in functions for node in ast.walk(one)}
        # By function and name. An attribute, or a module's variable, has no function.
        self._values: dict[tuple[_Function | None, str], list[ast.expr]] = defaultdict(list)
        self._note_assignments()
        self._note_arguments(functions)

    def named_paths(self) -> set[str]:
        paths = set()
        for node in self._nodes:
            if isinstance(node, ast.Constant | ast.BinOp | ast.Call | ast.JoinedStr):
                paths |= self._paths(node)
        return paths

    def written_paths(self) -> set[str]:
        paths = set()
        for node in self._nodes:
            if isinstance(node, ast.Call):
                for target in _written_by(node):
                    paths |= self._paths(target)
        return paths

    def _note_assignments(self) -> None:
        for node in self._nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                for target in targets:
                    function = self._function_of.get(node) if isinstance(target, ast.Name) else None
                    self._values[function, _last_name(target)].append(node.value)

    def _note_arguments(self, functions: Sequence[_Function]) -> None:
        """A parameter may hold its default, or what any call of that function's name passes."""
        calls = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Call):
                calls[_last_name(node.func)].append(node)
        for function in functions:
            names = [one.arg for one in function.args.args if one.arg not in ("self", "cls")]
            passed = list(zip(reversed(names), reversed(function.args.defaults), strict=False))
            for call in calls[function.name]:
                passed += zip(names, call.args, strict=False)
                passed += [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
            for name, value in passed:
                self._values[function, name].append(value)

    def _paths(self, node: ast.expr, steps: int = _MOST_STEPS) -> set[str]:
        """The paths that an expression may give. `HERE / "data" / "a.json"` gives data/a.json."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return {node.value}
        if steps == 0:
            return set()
        paths: set[str] = set()
        if isinstance(node, ast.Name | ast.Attribute):
            name = _last_name(node)
            local = self._values.get((self._function_of.get(node), name), [])
            for value in local or self._values.get((None, name), []):
                paths |= self._paths(value, steps - 1)
            return paths
        for part in _parts_of_a_path(node):
            ends = self._paths(part, steps - 1)
            joined = {f"{start}/{end}" for start, end in product(paths, ends)}
            paths = joined or ends or paths
        if isinstance(node, ast.BinOp | ast.JoinedStr):  # as in f"{HERE}/a.json"
            paths |= {path.lstrip("/") for path in paths}
        return paths


def _parts_of_a_path(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return [node.left, node.right]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [node.right]
    if isinstance(node, ast.JoinedStr):
        return node.values[-1:]
    if isinstance(node, ast.Call) and _last_name(node.func) in ("get", "getenv"):
        return node.args[1:]  # the default
    if isinstance(node, ast.Call) and _last_name(node.func) in _PATH_CALLS:
        return [*_owner_of(node), *node.args]
    return []


def _written_by(call: ast.Call) -> Iterator[ast.expr]:
    """The expressions that may name a file which this call writes."""
    name = _last_name(call.func)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if name in _WRITING_METHODS:
        yield from _owner_of(call)
    if name == "open" and any(_is_a_writing_mode(argument) for argument in arguments):
        yield from _owner_of(call)
        yield from arguments
    if _WRITING_CALLS.fullmatch(ast.unparse(call.func)):
        yield from arguments


def _is_a_writing_mode(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and bool(_WRITING_MODE.fullmatch(str(node.value)))


def _owner_of(call: ast.Call) -> list[ast.expr]:
    """The `path` of `path.open()`. A plain function has none."""
    return [call.func.value] if isinstance(call.func, ast.Attribute) else []


def _last_name(node: ast.expr) -> str:
    """Both `log` and `self.log` give "log"."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
