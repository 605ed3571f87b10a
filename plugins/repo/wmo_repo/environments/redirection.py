"""Set one checkout on this machine up so that its commands run the candidate's code."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from wmo_core import Candidate, Lease
from wmo_repo.command_files import CommandFiles
from wmo_repo.environments import node, startup
from wmo_repo.environments.guard import editable_installs_kept
from wmo_repo.environments.layer import PlainPython
from wmo_repo.environments.links import Links
from wmo_repo.environments.python import VirtualEnvironment, copy_generated
from wmo_repo.environments.shared import SharedFiles
from wmo_repo.environments.working_trees import WorkingTrees, with_folders
from wmo_repo.options import Options
from wmo_repo.paths import from_root
from wmo_repo.shell import whole_paths

_INSTALL_PLACES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", *_INSTALL_PLACES)
_PYTHON_INSTALLER = re.compile(r"pip[\d.]*|uv|poetry|pdm|hatch|flit|pipenv|maturin|setup\.py")
_NODE_INSTALL = re.compile(r"\b(npm|pnpm|bun)\s+(ci|i|install)\b|\byarn(\s+install\b|\s*($|[;&]))")


class Redirection:
    """The links, private environments and variables of one checkout, given the user's."""

    def __init__(
        self, trees: WorkingTrees, lease: Lease, options: Options, variables: Mapping[str, str]
    ) -> None:
        self._trees = trees
        self._options = options
        self._variables = variables
        self._root = trees.repository.root
        self._checkout = Path(lease.folder)
        self._private = Path(lease.scratch, "environments")
        self._links = [from_root(options.folder, path) for path in options.link]
        self._layer: Path | None = None
        self._copies: dict[Path, Path] = {}
        self._guarded: set[Path] = set()
        self._mirrored_modules: list[Path] = []
        self._shared = SharedFiles()
        self._shared_with_broken_code = SharedFiles()
        self._linked = Links(trees, self._checkout, self._shared)

    @property
    def is_costly(self) -> bool:
        """Whether a folder of packages was copied, which makes the checkout worth keeping."""
        return bool(self._copies or self._mirrored_modules)

    def make(self, candidate: Candidate) -> None:
        setup = CommandFiles(candidate.files, self._options.setup, self._options.folder)
        scripts = [candidate.files[path] for path in setup.programs | setup.indirect_programs]
        installs = any(map(_PYTHON_INSTALLER.fullmatch, setup.words))
        self._write_startup(candidate)
        edits = any("site-packages" in text for text in [*self._options.setup, *scripts])
        self._mirror_python(installs=installs or edits, editable=edits)
        self._mirror_node()
        for path in self._links:
            self._linked.make(path, self._copies.get(self._root / path))
        if self._options.setup:
            named = map(VirtualEnvironment.around, whole_paths("\n".join(scripts), self._root))
            self._guarded.update(site for one in filter(None, named) for site in one.sites)
        if installs and (plain := PlainPython.first_on_path(self._variables)):
            self._guarded.update(plain.sites)
            if plain.layer(self._private / "layer", self._variables):
                self._layer = self._private / "layer"

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For the set-up, which may find one of the user's environments in a way of its own."""
        with (
            editable_installs_kept(self._guarded, self._checkout),
            self._linked.detached_for_set_up(),
        ):
            try:
                yield
            finally:
                self._shared.require_unwritten("the set-up")

    def detach_data(self) -> None:
        """For code that is broken on purpose, which must not write through a link."""
        self._shared_with_broken_code = self._linked.detach_data()

    def require_users_files_unwritten(self) -> None:
        """After each use of the checkout. The next one may write to linked data again."""
        data, self._shared_with_broken_code = self._shared_with_broken_code, SharedFiles()
        data.require_unwritten("code that wmo broke on purpose")
        self._shared.require_unwritten("the benchmark or a gate")

    def variables(self) -> dict[str, str]:
        """Those that differ from the user's."""
        changed = {}
        for name in SEARCH_PATHS:
            if entries := self._variables.get(name):
                changed[name] = os.pathsep.join(map(self._moved, entries.split(os.pathsep)))
        changed["PYTHONPATH"] = _first(self._private / "startup", changed.get("PYTHONPATH"))
        if self._layer:
            changed["PATH"] = _first(self._layer / "bin", changed.get("PATH"))
            if "CONDA_PREFIX" in self._variables:  # where uv would otherwise install
                changed["VIRTUAL_ENV"] = str(self._layer)
        return changed

    def with_placeholders(self, command: str) -> tuple[str, dict[str, str]]:
        """The command with a placeholder for each environment that it names, and their values."""
        values = {}
        for number, (home, copy) in enumerate(self._copies.items()):
            names = "|".join(map(re.escape, self._spellings(home)))
            pattern = rf"(?<![\w./~-])({names})(?![\w.-])"
            command = re.sub(pattern, f"{{environment{number}}}", command)
            values[f"environment{number}"] = str(copy)
        return command, values

    def remove(self) -> None:
        """A pool's clone keeps its ignored files, and these copies would go stale there."""
        self._linked.remove()
        for folder in self._mirrored_modules:
            shutil.rmtree(folder, ignore_errors=True)

    def _mirror_python(self, *, installs: bool, editable: bool) -> None:
        linked = [self._root / path for path in self._links]
        by_real_path: dict[Path, Path] = {}
        for environment in environments_in_use(self._options, self._variables, self._root):
            home, real = environment.home, environment.home.resolve()
            folders = environment.editable_folders(self._trees)
            copy_generated(self._trees, folders, self._checkout)
            if self._options.setup:
                self._guarded.update(environment.sites)
            needs_copy = folders or home in linked or (installs and self._takes_installs(home))
            if real not in by_real_path and needs_copy and not self._lies_in(real):
                copy = by_real_path[real] = self._private / str(len(by_real_path)) / home.name
                shared = environment.mirror(copy, self._trees, self._checkout, editable=editable)
                self._shared.add(shared)
            if real in by_real_path:
                self._copies[home] = by_real_path[real]

    def _takes_installs(self, home: Path) -> bool:
        """One that is merely further down the PATH does not, and may be large."""
        path = self._variables.get("PATH")
        places = [shutil.which(program, path=path) or "" for program in ("python", "python3")]
        places += [self._variables.get(name, "") for name in _INSTALL_PLACES]
        places += whole_paths("\n".join(self._options.setup), self._root)
        return VirtualEnvironment(home) in map(VirtualEnvironment.around, places)

    def _lies_in(self, folder: Path) -> bool:
        return self._root.is_relative_to(folder) or self._private.is_relative_to(folder)

    def _mirror_node(self) -> None:
        folders = [path for path in self._links if Path(path).name == node.MODULES]
        if folders or not any(map(_NODE_INSTALL.search, self._options.setup)):
            folders += node.workspace_modules(self._trees)
        for path in folders:
            if not os.path.lexists(self._checkout / path) and (self._root / path).is_dir():
                self._mirrored_modules.append(self._checkout / path)
                editable = bool(self._options.setup)
                shared = node.mirror_modules(self._trees, path, self._checkout, editable=editable)
                self._shared.add(shared)

    def _write_startup(self, candidate: Candidate) -> None:
        roots = [str(root) for root in self._trees.roots]
        deleted = self._trees.tracked - with_folders(candidate.files)
        call = f"start({roots!a}, {str(self._checkout)!a}, {sorted(deleted)!a})\n"
        file = self._private / "startup/sitecustomize.py"
        file.parent.mkdir(parents=True)
        file.write_bytes(Path(startup.__file__).read_bytes() + call.encode())

    def _moved(self, entry: str) -> str:
        for home, copy in self._copies.items():
            if Path(entry).is_relative_to(home):
                return str(copy / Path(entry).relative_to(home))
        if VirtualEnvironment.around(entry):
            return entry
        return str(self._trees.in_checkout(entry, self._checkout) or entry)

    def _spellings(self, home: Path) -> Iterator[str]:
        yield str(home)
        starts = {"{repository}": self._root} | dict.fromkeys(["~", "$HOME"], Path.home())
        for name, folder in starts.items():
            if home.is_relative_to(folder):
                yield f"{name}/{home.relative_to(folder)}"


def environments_in_use(
    options: Options, variables: Mapping[str, str], root: Path
) -> list[VirtualEnvironment]:
    """Those that are linked, active, on the PATH, or named by a command."""
    commands: Sequence[str] = [*options.setup, *options.pre_gates, options.command, *options.gates]
    paths = [str(root / from_root(options.folder, path)) for path in options.link]
    paths += [entry for name in SEARCH_PATHS for entry in variables.get(name, "").split(os.pathsep)]
    paths += whole_paths("\n".join(commands), root)
    return list(dict.fromkeys(filter(None, map(VirtualEnvironment.around, paths))))


def state_of_environments(
    options: Options, variables: Mapping[str, str], trees: WorkingTrees
) -> dict[str, object]:
    """Plain data that changes when a search path does, or a package is installed or removed."""
    root = trees.repository.root
    folders = [site for one in environments_in_use(options, variables, root) for site in one.sites]
    folders += [root / path for path in trees.untracked if Path(path).name == node.MODULES]
    for program in ("python", "python3"):
        if found := shutil.which(program, path=variables.get("PATH")):
            folders += VirtualEnvironment(Path(found).parent.parent).sites
    times = {str(folder): folder.stat().st_mtime_ns for folder in folders if folder.exists()}
    return {**times, **{name: variables.get(name) for name in SEARCH_PATHS}}


def _first(folder: Path, others: str | None) -> str:
    return f"{folder}{os.pathsep}{others}" if others else str(folder)
