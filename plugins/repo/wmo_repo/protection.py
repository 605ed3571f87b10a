"""Work out which files do the measuring, so that no candidate may change them."""

import json
import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from glob import escape

from wmo_repo.options import Options
from wmo_repo.shell import simple_commands

_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|(ba|da|z)?sh|source|\.|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|julia"
    r"|Rscript|java|pytest|run"
)
_SOURCE = re.compile(
    r".*\.(py[xi]?|[cm]?[jt]sx?|c|cc|cpp|cu|h|hpp|rs|go|java|kt|scala|rb|php|lua|jl|r|swift|cs|zig|sql)"
)
_TEST_FILE = re.compile(r"test_.*|tests?\.\w+|.*[._](test|spec)\.\w+|.*Tests?\.\w+|conftest\.py")
_BENCHMARK_FILE = re.compile(r"(.*[._-])?bench(marks?)?([._-].*)?|wmo\.toml", re.IGNORECASE)
_MEASURING_FOLDER = re.compile(r"tests?|__tests__|spec|testdata|bench(es|marks?)?|evals", re.I)
_JUDGING_NAME = re.compile(
    r"(^|[/._-])(scor(e|er|ing)|grad(er?|ing)|judge|eval\w*|metrics?|gates?|checks?|verify|harness"
    r"|expected|gold(en)?|answers?|labels?|cases|tasks|fixtures?|reference|data(sets?)?)[/._-]",
    re.IGNORECASE,
)
_REPORTS = re.compile(r"(EVO|WMO)_RESULT_PATH|evo[_-]agent|wmo_bench")
_PYTEST_SETTINGS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_IMPORTED_UNASKED = {
    "sitecustomize",
    "usercustomize",
    "pytest",
    "_pytest",
    "evo_agent",
    "wmo_bench",
}


def covers(patterns: Iterable[str], path: str) -> bool:
    """Whether a path is one of these files, lies in one of these folders, or fits a glob."""
    return any(
        pattern in (".", path) or path.startswith(f"{pattern}/") or fnmatchcase(path, glob)
        for pattern in patterns
        for glob in (pattern, f"{pattern}/*", pattern.replace("**/", ""))
    )


def from_root(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


class Protection:
    """`programs` are the files that the commands run, and `files` all that is protected.

    A guess from a file's name gives way to a target that names that very file. A program or a
    test never does.
    """

    def __init__(self, files: Mapping[str, str], options: Options) -> None:
        self._tree, self._folder = files, options.folder
        self.targets = [from_root(options.folder, path) for path in options.targets]
        self.asked = [from_root(options.folder, path) for path in options.protect]
        self.programs: set[str] = set()
        self.runs_target = any(
            "{target}" in words[0] or ("{target}" in word and _interprets(before))
            for words in simple_commands(options.command)
            for before, word in zip(["", *words], words, strict=False)
        )
        self._guessed: set[str] = set()
        self._settings: set[str] = set()
        self._read: set[str] = set()
        for command in (options.command, *options.gates, *options.pre_gates):
            self._follow(command, options.folder)
        self._guessed |= {path for path in files if self._is_named_for_measuring(path)}
        self._guessed |= self._settings | set(self._used_by_programs())
        self.files = sorted(
            path
            for path in files
            if path in self.programs
            or (path in self._guessed and path not in self.targets)
            or _TEST_FILE.fullmatch(posixpath.basename(path))
            or covers(self.asked, path)
        )

    def changeable(self) -> list[str]:
        protected = set(self.files)
        return [path for path in self._tree if path not in protected and covers(self.targets, path)]

    def patterns(self) -> list[str]:
        """What the search must refuse inside the targets, including files yet to be written."""
        inside = [path for path in self.files if covers(self.targets, path)]
        unwritten = ["conftest.py", "*/conftest.py", *sorted(self._settings - set(self._tree))]
        if all(target in self._tree for target in self.targets):
            unwritten = []
        return [*self.asked, *map(escape, inside), *unwritten]

    def impostors(self, new_paths: Collection[str]) -> list[str]:
        """New files that Python would import in place of a module that the benchmark relies on."""
        searched = {self._folder, *map(posixpath.dirname, self.programs)}
        return [
            path
            for path in new_paths
            for folder in searched
            if path.startswith(prefix := f"{folder}/" if folder else "")
            and (module := re.fullmatch(r"(\w+)(/__init__)?\.py", path.removeprefix(prefix)))
            and module[1] in _IMPORTED_UNASKED | sys.stdlib_module_names
        ]

    def _follow(self, script: str, folder: str) -> None:
        for words in simple_commands(script):
            if words[0] == "cd" and words[1:]:
                folder = self._resolve(words[1], folder)
            runs_next = True
            for before, word in zip(["", *words], words, strict=False):
                name = posixpath.basename(word).lstrip("@")
                path = self._resolve(word.rpartition("=")[2].partition("::")[0], folder)
                if before == "-m":
                    module = from_root(folder, word.replace(".", "/"))
                    self._add_program(f"{module}.py", folder)
                    self._add_program(f"{module}/__main__.py", folder)
                elif before == "-c":
                    self._follow(word, folder)
                if path in self._tree and (runs_next or word.startswith("./")) and "=" not in word:
                    self._add_program(path, folder)
                elif path in self._tree and not _SOURCE.fullmatch(path):
                    self._guessed.add(path)
                self._follow_runner(name, words, folder)
                if before == "-m" or not (word.startswith("-") or "=" in word):
                    runs_next = _interprets(word) or before in ("-X", "-W")

    def _follow_runner(self, name: str, words: list[str], folder: str) -> None:
        """A runner takes its commands from a file of its own."""
        if name == "pytest":
            self._settings |= {from_root(f, n) for f in (folder, "") for n in _PYTEST_SETTINGS}
        elif name == "make":
            for makefile in ("Makefile", "makefile", "GNUmakefile"):
                self._add_program(from_root(folder, makefile), folder)
        elif name in ("npm", "pnpm", "yarn", "bun"):
            manifest = from_root(folder, "package.json")
            for script, text in _scripts(self._tree.get(manifest, "")).items():
                if script in words and f"{manifest} {script}" not in self._read:
                    self._read.add(f"{manifest} {script}")
                    self.programs.add(manifest)
                    self._follow(text, folder)

    def _add_program(self, path: str, folder: str) -> None:
        if path in self._tree and path not in self.programs:
            self.programs.add(path)
            is_script = re.match(r"#!.*sh\b", self._tree[path]) or path.endswith((".sh", "akefile"))
            if is_script:
                self._follow(self._tree[path], folder)

    def _resolve(self, word: str, folder: str) -> str:
        rooted = re.sub(r"^\$?\{?(worktree|(EVO|WMO)_WORKTREE)\}?(/|$)", "", word)
        return from_root(folder if rooted == word else "", rooted)

    def _is_named_for_measuring(self, path: str) -> bool:
        # The folders that lead to a target say nothing about what is in it.
        leading = [posixpath.dirname(t) for t in self.targets if path.startswith(f"{t}/")]
        leading += [self._folder] if path.startswith(f"{self._folder}/") else []
        *folders, name = path.removeprefix(max(leading, key=len, default="")).split("/")
        return bool(_BENCHMARK_FILE.fullmatch(name)) or any(
            map(_MEASURING_FOLDER.fullmatch, folders)
        )

    def _used_by_programs(self) -> Iterator[str]:
        """Files that a program mentions, if they look like its scoring, data or reporting."""
        words = {w for path in self.programs for w in re.findall(r"[\w-]+", self._tree[path])}
        for path in self._tree:
            name = posixpath.basename(path)
            if name.partition(".")[0] in words and (
                _JUDGING_NAME.search(name if _SOURCE.fullmatch(path) else path)
                or (_SOURCE.fullmatch(path) and _REPORTS.search(self._tree[path]))
            ):
                yield path


def _scripts(manifest: str) -> dict[str, str]:
    try:
        return {name: str(text) for name, text in json.loads(manifest)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def _interprets(program: str) -> bool:
    return bool(_INTERPRETER.fullmatch(posixpath.basename(program).lstrip("@")))
