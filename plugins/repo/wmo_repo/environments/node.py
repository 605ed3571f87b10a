"""Give a checkout its own `node_modules`, whose workspace links lead to the candidate."""

import posixpath
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wmo_repo.environments.mirror import Mirror, rewrite
from wmo_repo.environments.working_trees import WorkingTrees

MODULES = "node_modules"


def workspace_modules(trees: WorkingTrees) -> list[str]:
    """Every `node_modules` of the working tree, if one links to a package of the repository."""
    folders = [path for path in trees.untracked if posixpath.basename(path) == MODULES]
    for folder in folders:
        if any(map(trees.tracks, _linked_packages(trees.repository.root / folder))):
            return folders
    return []


def mirror_modules(trees: WorkingTrees, path: str, checkout: Path, *, editable: bool) -> list[str]:
    """Node follows a link to its end, so a link to the user's folder would find their code.

    Returns the files that the copy shares with the user.
    """
    source, copy = (trees.repository.root / path).resolve(), checkout / path
    shared = Mirror(source, copy, partial(trees.in_checkout, checkout=checkout), editable).make()
    for program in copy.glob(".bin/*"):
        if not program.is_symlink():  # pnpm writes scripts, with whole paths in them
            rewrite(program, lambda text: text.replace(str(source), str(copy)))
        elif program.is_file() and _is_workspace_file(program.resolve(), checkout):
            # npm makes a workspace's program executable, and the commit may not say so.
            program.chmod(program.stat().st_mode | 0o111)
    return shared


def _is_workspace_file(path: Path, checkout: Path) -> bool:
    return path.is_relative_to(checkout) and MODULES not in path.relative_to(checkout).parts


def _linked_packages(folder: Path) -> Iterator[Path]:
    for package in (*folder.glob("*"), *folder.glob("@*/*")):
        if package.is_symlink():
            yield package
