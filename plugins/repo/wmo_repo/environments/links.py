"""Bring the paths of `--link` into a checkout, so that no build reaches the user's own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from wmo_repo.environments.builds import MOST_ENTRIES, entries, is_build_output
from wmo_repo.environments.mirror import Mirror
from wmo_repo.environments.shared import SharedFiles, Stamp, stamp
from wmo_repo.environments.working_trees import WorkingTrees


class Links:
    """Code is copied. Data is linked, so that the benchmark can write to it.

    While a set-up or broken code runs, a copy stands in for data too. `shared` gets the files that
    a lasting copy still shares with the user.
    """

    def __init__(self, trees: WorkingTrees, checkout: Path, shared: SharedFiles) -> None:
        self._root = trees.repository.root
        self._checkout = checkout
        self._moved = partial(trees.in_checkout, checkout=checkout)
        self._shared = shared
        self._made: list[str] = []
        self._data: list[str] = []

    def make(self, path: str, environment: Path | None) -> None:
        """`environment` is the path's private copy, if it is a virtual environment."""
        source, place = self._root / path, self._checkout / path
        if place.is_symlink() and place.readlink() == source:  # left in a pool's clone
            place.unlink()
        if os.path.lexists(place):
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        self._made.append(path)
        if environment:
            place.symlink_to(environment)
        elif is_build_output(source):
            self._shared.add(self._copy(path))
        else:
            place.symlink_to(source)
            self._data.append(path)

    def detach_data(self) -> SharedFiles:
        """Put a copy in the place of each link to data, and return what is still shared."""
        shared = SharedFiles()
        for path in self._linked_data():
            source = (self._root / path).resolve()
            found = entries(source)
            if len(found) < MOST_ENTRIES and (source.is_dir() or source.is_file()):
                (self._checkout / path).unlink()
                shared.add(self._copy(path))
            else:
                shared.add(found)
        return shared

    @contextmanager
    def detached_for_set_up(self) -> Iterator[None]:
        """A copy that the set-up has changed stays, since it now holds this candidate's build."""
        paths = self._linked_data()
        shared = self.detach_data()
        before = {path: self._stamps(path) for path in paths}
        try:
            yield
        finally:
            shared.require_unwritten("the set-up")
        for path in paths:
            if self._stamps(path) == before[path]:
                _remove(self._checkout / path)
                (self._checkout / path).symlink_to(self._root / path)

    def remove(self) -> None:
        for path in self._made:
            _remove(self._checkout / path)

    def _linked_data(self) -> list[str]:
        return [path for path in self._data if (self._checkout / path).is_symlink()]

    def _copy(self, path: str) -> list[str]:
        source, place = (self._root / path).resolve(), self._checkout / path
        return Mirror(source, place, self._moved, editable=False, may_symlink=True).make()

    def _stamps(self, path: str) -> dict[Path, Stamp | None]:
        place = self._checkout / path
        return {} if place.is_symlink() else {entry: stamp(entry) for entry in entries(place)}


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place, ignore_errors=True)
    else:
        place.unlink(missing_ok=True)
