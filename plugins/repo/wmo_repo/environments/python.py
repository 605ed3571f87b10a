"""Find the user's virtual environments, and make copies that import the candidate."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wmo_repo.environments.mirror import Mirror, rewrite
from wmo_repo.environments.working_trees import WorkingTrees
from wmo_repo.paths import parent_folders

# A line of a .pth file, or a string in the source of an import hook.
_NAMED_PATH = re.compile(r"""(?m)^/[^\r\n]*|(?<=')/[^'\n]+(?=')|(?<=")/[^"\n]+(?=")""")
_POINTER = re.compile(r".*\.(pth|egg-link)|_.*\.py")
_GENERATED = (".py", ".so", ".mo")
_LINK_TREE = "__editable__."  # setuptools' strict mode installs a folder of links, named so


@dataclass(frozen=True)
class VirtualEnvironment:
    home: Path

    @classmethod
    def around(cls, path: str | Path) -> "VirtualEnvironment | None":
        """The environment that is at a path, or whose program or `bin` folder is."""
        path = Path(path)
        if path.is_absolute():
            homes = [
                path,
                *(folder.parent for folder in (path, path.parent) if folder.name == "bin"),
            ]
            for home in homes:
                if os.path.isfile(home / "pyvenv.cfg"):  # noqa: PTH113, a word may be too long
                    return cls(home)
        return None

    @property
    def sites(self) -> list[Path]:
        return sorted(self.home.glob("lib/*/site-packages"))

    def editable_folders(self, trees: WorkingTrees) -> list[str]:
        """Where its editable installs lead to in the repository."""
        found = []
        for file in pointer_files(self.sites):
            for path in _NAMED_PATH.findall(os.fsdecode(file.read_bytes())):
                relative = trees.relative(path)
                if relative and (trees.tracks(path) or _LINK_TREE in relative):
                    found.append(relative)
        return found

    def mirror(
        self, copy: Path, trees: WorkingTrees, checkout: Path, *, editable: bool
    ) -> list[str]:
        """Returns the files that the copy shares with the user."""
        source, moved = self.home.resolve(), partial(trees.in_checkout, checkout=checkout)
        shared = Mirror(source, copy, moved, editable, may_symlink=True).make()
        own_path = re.compile("|".join(re.escape(str(home)) for home in (self.home, source)))

        def move(match: re.Match[str]) -> str:
            path = Path(match[0])
            if path.is_relative_to(self.home) or path.is_relative_to(source):
                return own_path.sub(lambda _: str(copy), match[0])
            if path.name.startswith(_LINK_TREE) and path.is_dir():
                if not (copy / path.name).exists():
                    Mirror(path, copy / path.name, moved, editable).make()
                return str(copy / path.name)
            return str(moved(path) or match[0])

        for file in pointer_files(VirtualEnvironment(copy).sites):
            rewrite(file, partial(_NAMED_PATH.sub, move))
        for script in copy.glob("bin/*"):
            if not script.is_symlink():
                rewrite(script, partial(own_path.sub, lambda _: str(copy)))
        return shared


def pointer_files(sites: Iterable[Path]) -> Iterator[Path]:
    """The files by which an editable install may tell Python where its source is."""
    for site in sites:
        for file in site.glob("*"):
            if _POINTER.fullmatch(file.name) and file.is_file():
                yield file


def copy_generated(trees: WorkingTrees, folders: Iterable[str], checkout: Path) -> None:
    """Bring what an editable install built inside its packages, such as `_version.py`."""
    folders = list(folders)
    if not folders:
        return
    for path in trees.repository.ignored():
        source, place = trees.repository.root / path, checkout / path
        if not any(Path(path).is_relative_to(folder) for folder in folders) or place.exists():
            continue
        copy: Callable[[Path, Path], object]
        if source.suffix == ".egg-info" and source.is_dir():
            copy = shutil.copytree
        elif _is_generated(path, source, checkout):
            copy = shutil.copy2
        else:
            continue
        with suppress(OSError):  # the command that needs it will say so
            copy(source, place)


def _is_generated(path: str, source: Path, checkout: Path) -> bool:
    """A module compiled from a `.py` file would hide the candidate's, and so is left behind."""
    if source.suffix not in _GENERATED or not source.is_file():
        return False
    if not any((checkout / folder / "__init__.py").exists() for folder in parent_folders(path)):
        return False
    return not (checkout / path).with_name(f"{source.name.partition('.')[0]}.py").exists()
