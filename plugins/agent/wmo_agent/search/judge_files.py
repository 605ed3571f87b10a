"""Find the files that a judge is made of, in any language, by the names in its source.

Nothing is run. A name is looked for beside the file that has it and in the working folder, and
failing that anywhere in the repository, as code may change its folder or its import path.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

# How a path may end where a script leaves that out, as in require("./limits").
_ENDINGS = (".js", ".mjs", ".cjs", ".ts", ".json", ".rb", "/index.js", "/index.ts")
_SCRIPTS = {"", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jq"}
_LARGEST_SCRIPT = 1 << 20
_WORD = re.compile(r"""[^\s=,:;(){}<>|&"'`]+""")
_QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)
_MODULE_OF_A_COMMAND = re.compile(r"\s-m\s+([\w.]+)")
_LIKE_A_COMMAND = re.compile(r"(^|\s)(python[\d.]*|node|bash|sh|\./\S+)\s")
# The module of `MODULE:NAME` or `MODULE.NAME`, alone or in a list such as `all:A,B`.
_MODULE_OF_A_SPEC = re.compile(r"(?:^|[:,])\s*(\w+(?:\.\w+)+|\w+(?=:))")


class JudgeFiles:
    """`committed` are the repository's files. They count even if the working tree lacks them."""

    def __init__(self, committed: Iterable[Path]) -> None:
        self._by_name: dict[str, set[Path]] = defaultdict(set)
        for file in committed:
            self._by_name[file.name].add(file)

    def behind(self, specs: Iterable[str]) -> dict[Path, set[Path]]:
        """Each file that these specs lead to, with those that it names itself."""
        waiting = [file for spec in specs for file in self._in_a_spec(spec)]
        found: dict[Path, set[Path]] = {}
        while waiting:
            file = waiting.pop()
            if file not in found:
                found[file] = set(self._named_by(file))
                waiting += found[file]
        return found

    def _in_a_spec(self, spec: str) -> Iterator[Path]:
        yield from self._in_a_script(spec, Path.cwd())
        for piece in re.split("[:,]", spec):  # which may be a path with spaces
            yield from self._find([piece.strip()], Path.cwd())
        for module in _MODULE_OF_A_SPEC.findall(spec):
            yield from self._module(module, Path.cwd())

    def _named_by(self, file: Path) -> Iterator[Path]:
        with suppress(OSError, SyntaxError, ValueError):  # then it names nothing
            if file.suffix == ".py":
                yield from self._in_python(ast.parse(file.read_bytes()), file)
            elif file.suffix.lower() in _SCRIPTS and file.stat().st_size <= _LARGEST_SCRIPT:
                text = file.read_text("utf-8-sig", "replace")
                if file.suffix or text.startswith("#!"):
                    yield from self._in_a_script(_COMMENT.sub("", text), file.parent)

    def _in_a_script(self, text: str, folder: Path) -> Iterator[Path]:
        for word in {*_WORD.findall(text), *map("".join, _QUOTED.findall(text))}:
            names = [word]
            if word.startswith(("./", "../")):
                names += [word + ending for ending in _ENDINGS]
            yield from self._find(names, folder)
        for module in _MODULE_OF_A_COMMAND.findall(text):
            yield from self._module(f"{module}.__main__", folder)

    def _in_python(self, tree: ast.Module, file: Path) -> Iterator[Path]:
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in set(ast.walk(tree)) - docstrings:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._module(alias.name, file.parent)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
                folder = file.parents[max(node.level, 1) - 1]
                for alias in node.names:  # each name may be a module too
                    yield from self._module(f"{node.module or ''}.{alias.name}", folder)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from self._in_a_string(node.value, file.parent)

    def _in_a_string(self, text: str, folder: Path) -> Iterator[Path]:
        yield from self._find([text], folder)
        if _LIKE_A_COMMAND.search(text):
            yield from self._in_a_script(text, folder)

    def _module(self, dotted_name: str, folder: Path) -> list[Path]:
        """For `a.b`, any of a.py, a/__init__.py, a/b.py and a/b/__init__.py."""
        parts = dotted_name.strip(".").split(".")
        stems = ["/".join(parts[: number + 1]) for number in range(len(parts))]
        names = [stem + ending for stem, ending in product(stems, (".py", "/__init__.py"))]
        if parts[0] in sys.stdlib_module_names:
            return self._near(names, folder)
        return self._find(names, folder)

    def _find(self, names: Sequence[str], folder: Path) -> list[Path]:
        return self._near(names, folder) or [one for name in names for one in self._anywhere(name)]

    def _near(self, names: Sequence[str], folder: Path) -> list[Path]:
        found = []
        for place, name in product({folder, Path.cwd()}, names):
            with suppress(OSError, RuntimeError, ValueError):  # any text may come here
                file = (place / name).resolve()
                if file.is_file() or file in self._by_name.get(file.name, ()):
                    found.append(file)
        return found

    def _anywhere(self, name: str) -> list[Path]:
        """The committed files whose path ends so. A variable, such as $HERE, may be any folder."""
        parts = tuple(part for part in name.split("/") if part.strip(".") and "$" not in part)
        if not parts or name.isalnum():  # a plain word, such as "run", means something else
            return []
        return [
            file for file in self._by_name.get(parts[-1], ()) if file.parts[-len(parts) :] == parts
        ]
