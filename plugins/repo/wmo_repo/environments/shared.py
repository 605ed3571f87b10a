"""Notice a write to a file of the user's that was too costly to copy."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from wmo_core import UsageError
from wmo_repo.repository import some


class Stamp(NamedTuple):
    """What a write changes. The change time is no part of it, since a new hard link moves that."""

    inode: int
    size: int
    modified: int


def stamp(path: str | Path) -> Stamp | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return Stamp(found.st_ino, found.st_size, found.st_mtime_ns)


class SharedFiles:
    """The user's files and folders that a checkout reaches through a link."""

    def __init__(self) -> None:
        self._stamps: dict[str, Stamp] = {}

    def add(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            if found := stamp(path):
                self._stamps[str(path)] = found

    def require_unwritten(self, writer: str) -> None:
        """A file that was replaced does not count: a link cannot do that, but the user can."""
        written = []
        for path, before in self._stamps.items():
            now = stamp(path)
            if now and now.inode == before.inode and now != before:
                written.append(path)
        if written:
            raise UsageError(
                f"your own {some(written)} changed while {writer} ran. A checkout shares what is "
                "too large to copy, so the write may have come from there: restore or reinstall "
                "it.\nHave the command write to another place, or remove a file before writing it."
            )
