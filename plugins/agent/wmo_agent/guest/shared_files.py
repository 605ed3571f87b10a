"""Notice when an episode changes a file that lies outside its own folders, where others see it."""

import os
import sys
from pathlib import Path
from typing import Any

from .events import is_a_write, listen

_NOT_STATE = ("/dev/null", "/dev/std", "/dev/tty", "/dev/fd/", "/proc/")


class SharedFiles:
    """It is made before the import, since a database that is opened then is written later."""

    def __init__(self) -> None:
        self.own_folder: Path | None = None
        self._states: dict[Path, object] = {}
        listen(["open", "sqlite3.connect"], self._note)

    def settle(self) -> None:
        """What the import itself wrote is the same for every episode."""
        self._states = {path: _state_of(path) for path in self._states}

    def changed(self) -> str | None:
        changed = (path for path, state in self._states.items() if _state_of(path) != state)
        return next((path.name for path in changed), None)

    def _note(self, event: str, details: tuple[Any, ...]) -> None:
        file = details[0]
        if not is_a_write(event, details) or not isinstance(file, (str, bytes, os.PathLike)):
            return
        name = os.fsdecode(file)
        if name.startswith("file:"):
            name = name.removeprefix("file:").partition("?")[0]
        path = Path(os.path.normpath(Path.cwd() / name))
        is_own = self.own_folder is not None and path.is_relative_to(self.own_folder)
        if not is_own and path not in self._states and not _is_only_output(path):
            self._states[path] = _state_of(path)


def _is_only_output(path: Path) -> bool:
    if path.suffix == ".log" or "__pycache__" in path.parts or str(path).startswith(_NOT_STATE):
        return True
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(("logging", "loguru")):
        frame = frame.f_back
    return frame is not None


def _state_of(path: Path) -> object:
    """SQLite may write to a journal beside its database for a long time."""
    journal = Path(f"{path}-wal")
    files = [path, journal] if journal.exists() and journal.stat().st_size else [path]
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
