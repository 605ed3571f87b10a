"""Work out which files do the measuring, so that no candidate may change them."""

import posixpath
import re
import sys
from collections.abc import Iterable
from glob import escape

from wmo_core import Candidate, covers
from wmo_repo.command_files import CommandFiles
from wmo_repo.options import Options
from wmo_repo.paths import from_root, parent_folders

_SOURCE_FILE = re.compile(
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
_WRITES_RESULT = re.compile(r"(EVO|WMO)_RESULT_PATH|evo[_-]agent|wmo_bench")
_MENTIONS_SCORE = re.compile(r"""["']score\\?["']|\bscore:""")
_IMPORT_LINE = re.compile(r"^.*\b(?:import|require|source|include)\b.*", re.MULTILINE)
_PYTEST_SETTINGS = "pytest.ini .pytest.ini pytest.toml pyproject.toml tox.ini setup.cfg"
# Beside the standard library: what Python imports as it starts, the test runner and the SDKs.
_TRUSTED_MODULE = re.compile(r"(site|user)customize|_?pytest|evo_agent|wmo_bench")
_TOP_LEVEL_MODULE = re.compile(r"(?P<name>\w+)(/__init__)?\.py")


class Protection:
    """The files of a baseline that no candidate may change, which are listed in `files`.

    Some are protected for certain. Others are only guessed to measure, and a guess gives way to a
    target that names that very file. `targets` and `asked` are --target and --protect, as paths
    from the root.
    """

    def __init__(self, baseline: Candidate, options: Options) -> None:
        self.baseline = baseline
        self.targets = [from_root(options.folder, path) for path in options.targets]
        self.asked = [from_root(options.folder, path) for path in options.protect]
        self._folder = options.folder
        self._tree = baseline.files
        self._benchmark = CommandFiles(self._tree, [options.command], options.folder)
        self._gates = CommandFiles(self._tree, [*options.gates, *options.pre_gates], options.folder)
        self.runs_target = self._benchmark.runs_target
        self._programs = self._find_programs()
        self._pytest_settings = self._find_pytest_settings()

        protected = self._certain() | (self._guessed() - set(self.targets))
        self.files = sorted(path for path in self._tree if path in protected)

    def mentions_result_file(self) -> bool:
        """Whether one of the measuring programs seems to write a result file."""
        return any(_WRITES_RESULT.search(self._tree[path]) for path in self._programs)

    def changeable(self) -> list[str]:
        protected = set(self.files)
        return [path for path in self._tree if path not in protected and covers(self.targets, path)]

    def measured_code(self) -> list[str]:
        """The source files that do none of the measuring, inside the targets or not."""
        protected = set(self.files)
        return [p for p in self._tree if p not in protected and _SOURCE_FILE.fullmatch(p)]

    def changeable_or_code(self) -> list[str]:
        """A comparison need have no targets, and then any of the code may differ."""
        return self.changeable() if self.targets else self.measured_code()

    def patterns(self) -> list[str]:
        """What the search must refuse inside the targets, including files yet to be written."""
        patterns = [*self.asked, *map(escape, self._protected_inside_targets())]
        allows_new_files = any(target not in self._tree for target in self.targets)
        if allows_new_files:
            patterns += ["conftest.py", "*/conftest.py"]
            patterns += sorted(self._pytest_settings - set(self._tree))
        return patterns

    def shadowing_modules(self, paths: Iterable[str]) -> list[str]:
        """New files that Python would import in place of a module that the benchmark relies on.

        A new `json.py` beside the benchmark is one.
        """
        import_path = {self._folder, *map(posixpath.dirname, self._programs)}
        new = [path for path in paths if path not in self._tree]
        return [path for path in new if any(_shadows(path, folder) for folder in import_path)]

    def _find_programs(self) -> set[str]:
        """What the commands run, and what their scripts run if it seems to measure.

        A script nearly always runs the measured code too, which must stay free to change.
        """
        indirect = self._benchmark.indirect_programs | self._gates.indirect_programs
        measuring = set(filter(self._seems_to_measure, indirect))
        return self._benchmark.programs | self._gates.programs | measuring

    def _find_pytest_settings(self) -> set[str]:
        """Where pytest would look for settings, if it is run. These files need not exist."""
        if "pytest" not in self._benchmark.words | self._gates.words:
            return set()
        names = _PYTEST_SETTINGS.split()
        return {*names, *(from_root(self._folder, name) for name in names)}

    def _certain(self) -> set[str]:
        """The gates' programs, the benchmark's that measure, tests, and what the user named."""
        certain = set(self._gates.programs)
        # A benchmark command often runs the very code that it measures.
        certain.update(filter(self._seems_to_measure, self._benchmark.programs))
        for path in self._tree:
            if _TEST_FILE.fullmatch(posixpath.basename(path)) or covers(self.asked, path):
                certain.add(path)
        return certain

    def _guessed(self) -> set[str]:
        """The other programs, their settings, helpers and data, and files with telltale names."""
        arguments = self._benchmark.arguments | self._gates.arguments
        data_files = {path for path in arguments if not _SOURCE_FILE.fullmatch(path)}
        named = set(filter(self._is_named_for_measuring, self._tree))
        return (
            self._programs | self._pytest_settings | self._used_by_programs() | data_files | named
        )

    def _seems_to_measure(self, path: str) -> bool:
        name = posixpath.basename(path)
        if _BENCHMARK_FILE.fullmatch(name) or _JUDGING_NAME.search(name):
            return True
        text = self._tree[path]
        return bool(_WRITES_RESULT.search(text) or _MENTIONS_SCORE.search(text))

    def _is_named_for_measuring(self, path: str) -> bool:
        *folders, name = path.removeprefix(self._given_prefix(path)).split("/")
        if _BENCHMARK_FILE.fullmatch(name):
            return True
        return any(_MEASURING_FOLDER.fullmatch(folder) for folder in folders)

    def _given_prefix(self, path: str) -> str:
        """The folders that only lead to a target or to where wmo was run, and so say nothing.

        With the target `evals/agent`, the file `evals/agent/main.py` is not one of the evals.
        """
        prefixes = [""]
        for target in self.targets:
            if path.startswith(f"{target}/"):
                prefixes.append(posixpath.dirname(target))
        if path.startswith(f"{self._folder}/"):
            prefixes.append(self._folder)
        return max(prefixes, key=len)

    def _used_by_programs(self) -> set[str]:
        """Files that a program mentions, if they look like its scoring, data or reporting."""
        text = "\n".join(self._tree[path] for path in self._programs)
        mentioned = set(re.findall(r"[\w.-]+", text))
        imported = set(re.findall(r"[\w-]+", "\n".join(_IMPORT_LINE.findall(text))))
        used = set()
        for path in self._tree:
            name = posixpath.basename(path)
            if _SOURCE_FILE.fullmatch(path):
                is_used = name in mentioned or name.partition(".")[0] in imported
                if is_used and self._scores_or_reports(path):
                    used.add(path)
            elif name in mentioned and _JUDGING_NAME.search(path):
                used.add(path)
        return used

    def _scores_or_reports(self, path: str) -> bool:
        if _JUDGING_NAME.search(posixpath.basename(path)):
            return True
        return bool(_WRITES_RESULT.search(self._tree[path]))

    def _protected_inside_targets(self) -> list[str]:
        """Each protected file there, or else its outermost folder that holds only such files.

        That folder then takes no new files, such as easy test cases.
        """
        open_folders = self._open_folders()
        found = []
        for path in self.files:
            if covers(self.targets, path):
                closed = [folder for folder in parent_folders(path) if folder not in open_folders]
                found.append(closed[0] if closed else path)
        return list(dict.fromkeys(found))

    def _open_folders(self) -> set[str]:
        """The folders that hold an unprotected file, are a target, or lead to one."""
        protected = set(self.files)
        folders = set()
        for path in self._tree:
            if path not in protected:
                folders.update(parent_folders(path))
        for target in self.targets:
            folders.update(parent_folders(target), [target])
        return folders


def is_source(path: str) -> bool:
    return bool(_SOURCE_FILE.fullmatch(path))


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(posixpath.basename(path)))


def _shadows(path: str, folder: str) -> bool:
    """Whether a file would hide a trusted module, if `folder` were first on the import path."""
    prefix = f"{folder}/" if folder else ""
    if not path.startswith(prefix):
        return False
    module = _TOP_LEVEL_MODULE.fullmatch(path.removeprefix(prefix))
    if not module:
        return False
    name = module["name"]
    return name in sys.stdlib_module_names or bool(_TRUSTED_MODULE.fullmatch(name))
