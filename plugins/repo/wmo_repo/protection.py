"""Work out which files do the measuring, so that no candidate may change them."""

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from glob import escape

from wmo_core import Candidate, covers
from wmo_repo.options import Options
from wmo_repo.reach import Reach, from_root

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
_SCORES = re.compile(r"""["']score\\?["']|\bscore:""")
_IMPORT = re.compile(r"^.*\b(?:import|require|source|include)\b.*", re.MULTILINE)
_PYTEST_SETTINGS = "pytest.ini .pytest.ini pytest.toml pyproject.toml tox.ini setup.cfg"
_IMPORTED_UNASKED = re.compile(r"(site|user)customize|_?pytest|evo_agent|wmo_bench")


class Protection:
    """`files` are the protected ones. A guess gives way to a target that names that very file."""

    def __init__(self, baseline: Candidate, options: Options) -> None:
        self.baseline, self._folder = baseline, options.folder
        self._tree = files = baseline.files
        self.targets = [from_root(options.folder, path) for path in options.targets]
        self.asked = [from_root(options.folder, path) for path in options.protect]
        benchmark = Reach(files, [options.command], options.folder)
        gates = Reach(files, [*options.gates, *options.pre_gates], options.folder)
        self.runs_target = benchmark.runs_target
        # A benchmark often runs the very code that it measures, and a script nearly always does.
        certain = gates.programs | set(filter(self._seems_to_measure, benchmark.programs))
        indirect = filter(self._seems_to_measure, benchmark.indirect | gates.indirect)
        self._programs = {*benchmark.programs, *gates.programs, *indirect}
        self._settings = {
            from_root(folder, name)
            for folder in ("", options.folder)
            for name in _PYTEST_SETTINGS.split()
            if "pytest" in benchmark.words | gates.words
        }
        guessed = {
            *self._programs,
            *self._settings,
            *self._used_by_programs(),
            *filter(self._is_named_for_measuring, files),
            *(
                path
                for path in benchmark.arguments | gates.arguments
                if not _SOURCE.fullmatch(path)
            ),
        }
        self.files = sorted(
            path
            for path in files
            if path in certain
            or (path in guessed and path not in self.targets)
            or _TEST_FILE.fullmatch(posixpath.basename(path))
            or covers(self.asked, path)
        )

    def mentions_result_file(self) -> bool:
        return any(_REPORTS.search(self._tree[path]) for path in self._programs)

    def changeable(self) -> list[str]:
        protected = set(self.files)
        return [path for path in self._tree if path not in protected and covers(self.targets, path)]

    def patterns(self) -> list[str]:
        """What the search must refuse inside the targets, including files yet to be written."""
        protected = set(self.files)
        open_ = {f for path in self._tree if path not in protected for f in _folders_of(path)}
        open_ |= {folder for target in self.targets for folder in _folders_of(f"{target}/")}
        # A folder that holds only protected files takes no new ones, such as easy test cases.
        inside = dict.fromkeys(
            next((folder for folder in _folders_of(path) if folder not in open_), path)
            for path in self.files
            if covers(self.targets, path)
        )
        unwritten = ["conftest.py", "*/conftest.py", *sorted(self._settings - set(self._tree))]
        if all(target in self._tree for target in self.targets):
            unwritten = []
        return [*self.asked, *map(escape, inside), *unwritten]

    def impostors(self, paths: Iterable[str]) -> list[str]:
        """New files that Python would import in place of a module that the benchmark relies on."""
        searched = {self._folder, *map(posixpath.dirname, self._programs)}
        return [
            path
            for path in paths
            if path not in self._tree
            for folder in searched
            if path.startswith(prefix := f"{folder}/" if folder else "")
            and (module := re.fullmatch(r"(\w+)(/__init__)?\.py", path.removeprefix(prefix)))
            and (module[1] in sys.stdlib_module_names or _IMPORTED_UNASKED.fullmatch(module[1]))
        ]

    def _seems_to_measure(self, path: str) -> bool:
        name, text = posixpath.basename(path), self._tree[path]
        named = _BENCHMARK_FILE.fullmatch(name) or _JUDGING_NAME.search(name)
        return bool(named or _REPORTS.search(text) or _SCORES.search(text))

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
        text = "\n".join(self._tree[path] for path in self._programs)
        mentioned = set(re.findall(r"[\w.-]+", text))
        imported = set(re.findall(r"[\w-]+", "\n".join(_IMPORT.findall(text))))
        for path in self._tree:
            name = posixpath.basename(path)
            if not _SOURCE.fullmatch(path):
                if name in mentioned and _JUDGING_NAME.search(path):
                    yield path
            elif (name in mentioned or name.partition(".")[0] in imported) and (
                _JUDGING_NAME.search(name) or _REPORTS.search(self._tree[path])
            ):
                yield path


def _folders_of(path: str) -> list[str]:
    """The folders that a path lies in, the outermost first."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]
