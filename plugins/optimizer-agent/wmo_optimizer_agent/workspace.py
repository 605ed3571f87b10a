"""The folder in which the agent works: a copy of the parent, and what it has changed there."""

import stat
from pathlib import Path

from wmo_core import Candidate, CandidateError, Candidates, Evidence

TREE = "candidate"


class Workspace:
    """`shown` and `stand_ins` are what a project in `folder` is opened with."""

    def __init__(
        self, store: Candidates, parent: Candidate, evidence: Evidence, folder: Path
    ) -> None:
        self.folder = folder
        self._store, self._parent, self._tree = store, parent, folder / TREE
        store.export(parent, self._tree)
        self._withheld = evidence.withheld
        for path in self._withheld:
            (self._tree / path).unlink(missing_ok=True)
        self.links = {
            path: source
            for path, source in evidence.links.items()
            if source.exists() and _make_room(self._tree, path)
        }
        self.shown = {f"{TREE}/{path}": source for path, source in self.links.items()}
        self.shown["evidence"] = evidence.folder
        self.stand_ins = {TREE: parent.repository} if parent.repository and self.links else {}

    def changes(self) -> dict[str, str | None]:
        """How the tree now differs from the parent. No linked or withheld path is a change."""
        _check_tree(self._tree)
        changes = self._store.changes(self._parent, self._tree)
        fixed = [*self.links, *self._withheld]
        return {
            path: text
            for path, text in changes.items()
            if not any(Path(path).is_relative_to(other) for other in fixed)
        }


def _make_room(tree: Path, path: str) -> bool:
    """Make the folders above a linked path, unless the tree has it, or a link on the way to it."""
    place = tree.resolve() / path
    if place.exists() or place.resolve() != place:
        return False
    place.parent.mkdir(parents=True, exist_ok=True)
    return True


def _check_tree(tree: Path) -> None:
    """Git reads the tree outside the sandbox: it must not be led elsewhere, or wait on a pipe."""
    if tree.is_symlink() or not tree.is_dir():
        raise CandidateError(f"{TREE}/ was removed, or replaced by a link")
    folders = [tree]
    while folders:
        for path in folders.pop().iterdir():
            mode = path.lstat().st_mode
            if path.name == ".git" and path.parent != tree:  # git obeys a submodule's settings
                raise CandidateError(f"{path.relative_to(tree)} makes a repository inside the tree")
            if stat.S_ISDIR(mode):
                folders.append(path)
            elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                raise CandidateError(f"{path.relative_to(tree)} is not a regular file")
