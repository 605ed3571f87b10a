"""Find the signs that a command uses some of the targets, in whichever copy.

A command that passes with a target broken may have no use for it, as a linter of docs has none.
It tests another copy only if it also loads, imports or names that target.
"""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wmo_core import covers
from wmo_repo.breakage import JAVASCRIPT_SUFFIXES
from wmo_repo.command_files import CommandFiles
from wmo_repo.environments.builds import built_from
from wmo_repo.environments.node import MODULES
from wmo_repo.environments.python import VirtualEnvironment
from wmo_repo.environments.witness import Loaded
from wmo_repo.environments.working_trees import WorkingTrees
from wmo_repo.paths import from_root, parent_folders
from wmo_repo.protection import is_source, is_test
from wmo_repo.shell import simple_commands, whole_paths

_PYTHON_RUNNERS = {"pytest", "py.test", "unittest"}
_NODE_RUNNERS = {"jest", "vitest", "mocha", "ava", "--test"}
# Under these, Python does not load `startup.py`, and so tells us nothing.
_UNWITNESSED = re.compile(r"PYTHONPATH=|python[\d.]*\s+(-\w+\s+)*-[a-zA-Z]*[ISE]|\benv\s+-[iu]")
_PYTHON_IMPORT = r"(?:from\s+([\w.]+)\s+import\b|import\s+([\w.]+(?:\s*,\s*[\w.]+)*))"
_NODE_IMPORT = re.compile(
    r"""^(?![ \t]|//|import type).*?\b(?:from|import|require\()\s*\\?["']([^"'.\\][^"'\\]*)""", re.M
)


@dataclass(frozen=True)
class Suspect:
    """Targets that a command uses, going by the `sign`. It must fail once `files` are broken."""

    targets: list[str]
    files: list[str]
    sign: str
    in_working_tree: bool = False


class Suspects:
    """`targets` are files of the commit `files`. `trees` is None on another machine."""

    def __init__(
        self,
        files: Mapping[str, str],
        targets: Sequence[str],
        folder: str,
        trees: WorkingTrees | None,
    ) -> None:
        self._files = files
        self._targets = targets
        self._folder = folder
        self._trees = trees

    def in_text(self, command: str) -> list[Suspect]:
        """Those that the command and its programs name by a whole path, or import."""
        used = CommandFiles(self._files, [command], self._folder)
        programs = sorted(used.programs | used.indirect_programs)
        text = "\n".join([command, *(self._files[path] for path in programs)])
        found = list(self._named(text))
        if "make" in used.words:  # its programs are those of every rule, run or not
            return found
        if not self._trees or _UNWITNESSED.search(text):
            tests = self._tests(command, used) if used.words & _PYTHON_RUNNERS else []
            found += self._imported_by_python(command, [*programs, *tests])
        tests = self._tests(command, used) if used.words & _NODE_RUNNERS else []
        return [*found, *self._imported_by_node(command, [*programs, *tests])]

    def in_loaded(self, loaded: Sequence[Loaded]) -> list[Suspect]:
        """Those of which Python was seen to load a copy, one suspect for each package."""
        if not self._trees:
            return []
        targets = set(self._targets)
        modules = {self._module(path): path for path in targets if path.endswith(".py")}
        copies: dict[str, dict[str, str]] = defaultdict(dict)
        for module, path in loaded:
            target = self._trees.relative(path)
            if target not in targets:
                target = modules.get(module)
                is_standard = module.partition(".")[0] in sys.stdlib_module_names
                if not target or is_standard or Path(path).name != posixpath.basename(target):
                    continue
            assert target
            copies[self._module(target).partition(".")[0]].setdefault(target, path)
        found = []
        for package in copies.values():
            first, path = next(iter(package.items()))
            in_working_tree = self._trees.relative(path) == first
            shown = path if in_working_tree else re.sub(r".*/environments/\d+/", "", path)
            found.append(
                Suspect(sorted(package), sorted(package), f"loads {shown}", in_working_tree)
            )
        return found

    def in_links(self, links: Sequence[str]) -> dict[str, Suspect]:
        """Those of which a linked path seems to hold a build, by that path from the root."""
        if not self._trees:
            return {}
        root, found = self._trees.repository.root, {}
        paths = [from_root(self._folder, link) for link in links]
        for path in paths:
            is_inside_another = not set(paths).isdisjoint(parent_folders(path))
            is_environment = Path(path).name == MODULES or VirtualEnvironment.around(root / path)
            if is_inside_another or is_environment or path in self._trees.tracked:
                continue
            if targets := built_from(root, path, self._targets):
                found[path] = Suspect(targets, targets, f"uses the linked {path}")
        return found

    def _named(self, text: str) -> Iterator[Suspect]:
        if not self._trees:
            return
        for path in dict.fromkeys(whole_paths(text, self._trees.repository.root)):
            relative = self._trees.relative(path)
            in_working_tree = relative is not None and self._trees.tracks(path)
            if relative is not None and in_working_tree:
                targets = self._reached_from(relative)
            else:
                targets = self._copied_to(Path(path))
            if targets:
                # A broken settings file would fail a command whose code still came from elsewhere.
                files = list(filter(is_source, targets)) or targets
                yield Suspect(files, files, f"names {path}", in_working_tree)

    def _reached_from(self, path: str) -> list[str]:
        """The targets at or under a path, or else those that the program there mentions."""
        under = [target for target in self._targets if Path(target).is_relative_to(path)]
        if under or path not in self._files or not (is_source(path) or path.endswith(".sh")):
            return under
        words = set(re.findall(r"[\w-]+", self._files[path]))
        return [target for target in self._targets if Path(target).stem in words]

    def _copied_to(self, place: Path) -> list[str]:
        """The targets that have a twin at a path outside the repository, or in that folder."""
        found = []
        with suppress(OSError, ValueError):
            is_folder = place.is_dir()
            for target in self._targets if place.exists() else []:
                parts = Path(target).parts
                twins = [place.joinpath(*parts[n:]) for n in range(len(parts))]
                if any(self._is_twin(twin, target) for twin in (twins if is_folder else [place])):
                    found.append(target)
        return found

    def _is_twin(self, file: Path, target: str) -> bool:
        if file.name != posixpath.basename(target) or not file.is_file():
            return False
        text = self._files[target]
        return bool(text) and file.read_bytes() == text.encode(errors="surrogateescape")

    def _tests(self, command: str, used: CommandFiles) -> list[str]:
        """The tests in the files and folders that the command names, or else all of them."""
        tests = [path for path in self._files if is_test(path)]
        words = [word for words in simple_commands(command) for word in words[1:]]
        places = [from_root(self._folder, word.partition("::")[0]) for word in words]
        places += used.arguments | used.programs
        folders = {folder for path in self._files for folder in parent_folders(path)}
        named = [place for place in places if place in folders or place in tests]
        return [path for path in tests if covers(named or [self._folder or "."], path)]

    def _imported_by_python(self, command: str, programs: Sequence[str]) -> Iterator[Suspect]:
        """Only an import at the top level counts, since any other may never be reached."""
        matches = re.findall(rf"\b{_PYTHON_IMPORT}", command)
        for path in programs:
            if path.endswith(".py"):
                matches += re.findall(rf"(?m)^{_PYTHON_IMPORT}", self._files[path])
        names = {name.strip() for match in matches for name in "".join(match).split(",")}
        imported = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
        packages = defaultdict(list)
        for path in self._files:
            if path.endswith(".py"):
                packages[self._module(path).partition(".")[0]].append(path)
        yield from self._imported(imported, packages)

    def _imported_by_node(self, command: str, programs: Sequence[str]) -> Iterator[Suspect]:
        texts = [self._files[path] for path in programs if path.endswith(JAVASCRIPT_SUFFIXES)]
        names = _NODE_IMPORT.findall("\n".join([command, *texts]))
        imported = {"/".join(name.split("/")[: 2 if name.startswith("@") else 1]) for name in names}
        packages = defaultdict(list)
        for path in self._files if imported else []:
            if path.endswith(JAVASCRIPT_SUFFIXES) and not is_test(path) and path not in programs:
                packages[self._node_package(path)].append(path)
        yield from self._imported(imported, packages)

    def _imported(self, names: set[str], packages: Mapping[str, list[str]]) -> Iterator[Suspect]:
        """The whole package is broken, since importing it need not load the very target."""
        for name in sorted(names & packages.keys()):
            if targets := sorted(set(packages[name]) & set(self._targets)):
                yield Suspect(targets, packages[name], f"imports {name}")

    def _module(self, path: str) -> str:
        """`src/shop/cart.py` is `shop.cart`, if `src/shop` has an `__init__.py`."""
        folders = parent_folders(path)
        top = next((one for one in folders if f"{one}/__init__.py" in self._files), path)
        name = path.removeprefix(posixpath.dirname(top)).lstrip("/")
        return name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    def _node_package(self, path: str) -> str:
        for folder in reversed(["", *parent_folders(path)]):
            with suppress(KeyError, ValueError, TypeError):
                return str(json.loads(self._files[from_root(folder, "package.json")])["name"])
        return ""
