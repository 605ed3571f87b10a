"""Put a folder back as it was, touching only what has changed since."""

import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple


class _State(NamedTuple):
    """What changes when a file is edited or replaced. A folder has only its mode."""

    mode: int
    inode: int = 0
    size: int = 0
    modified: int = 0
    changed: int = 0


class Snapshot:
    """The files of `folder`, with copies in the new folder `copies`.

    A file with several hard links belongs to an installer's cache or to an environment, and these
    can be gigabytes. It gets no copy, so a folder in which one has changed cannot be restored.
    """

    def __init__(self, folder: Path, copies: Path) -> None:
        self._folder = folder
        self._copies = copies
        self._shared: set[str] = set()
        self._states: dict[str, _State] = {}  # each folder comes before what it holds
        copies.mkdir()
        self._save("")

    def restore(self) -> bool:
        try:
            intact = self._remove_changed("")
            for path, state in self._states.items():
                if path not in intact:
                    self._put_back(path, state)
        except OSError:
            return False
        return True

    def _save(self, parent: str) -> None:
        for path, found in self._entries(parent):
            if stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                self._shared.add(path)
            self._states[path] = self._state(path, found)
            if stat.S_ISDIR(found.st_mode):
                (self._copies / path).mkdir()
                self._save(f"{path}/")
            elif path not in self._shared:
                shutil.copy2(self._folder / path, self._copies / path, follow_symlinks=False)

    def _remove_changed(self, parent: str) -> set[str]:
        """Remove all that is new or has changed, and return the paths of the rest."""
        intact = set()
        for path, found in self._entries(parent):
            is_folder = stat.S_ISDIR(found.st_mode)
            if self._state(path, found) == self._states.get(path):
                intact.add(path)
                if is_folder:
                    intact |= self._remove_changed(f"{path}/")
            elif is_folder:
                shutil.rmtree(self._folder / path)
            else:
                (self._folder / path).unlink()
        return intact

    def _put_back(self, path: str, state: _State) -> None:
        place = self._folder / path
        if stat.S_ISDIR(state.mode):
            place.mkdir()
            place.chmod(stat.S_IMODE(state.mode))
        else:
            shutil.copy2(self._copies / path, place, follow_symlinks=False)
            self._states[path] = self._state(path, place.lstat())

    def _entries(self, parent: str) -> list[tuple[str, os.stat_result]]:
        with os.scandir(self._folder / parent) as entries:
            return [(parent + entry.name, entry.stat(follow_symlinks=False)) for entry in entries]

    def _state(self, path: str, found: os.stat_result) -> _State:
        if stat.S_ISDIR(found.st_mode):
            return _State(found.st_mode)
        # A shared file's change time moves whenever anyone makes another link to it.
        changed = 0 if path in self._shared else found.st_ctime_ns
        return _State(found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, changed)
