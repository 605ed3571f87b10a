"""A private copy of installed packages or of a linked path, whose links lead to the checkout."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_LARGE = 1 << 20
_BYTES_TO_COPY = 64 << 20
_LEAST_FILE = 4096  # what even an empty file costs
_STORES = (".pnpm", ".bun", ".store")  # where those installers keep the packages themselves


class _File(NamedTuple):
    size: int
    source: str
    place: str
    may_be_edited: bool


@dataclass(frozen=True)
class Mirror:
    """Copies `source` to `copy`. `moved` gives the checkout's place for a path of the user's.

    A write to a hard link reaches the original, so files are copied, the smallest first, as far as
    that is cheap. The rest are linked, which is safe from installers: they replace a file and do
    not edit it. Any other set-up command may edit one, so with `editable` only large ones are.
    Across file systems a symbolic link stands in, if `may_symlink`: Node would follow it home.
    """

    source: Path
    copy: Path
    moved: Callable[[Path], Path | None]
    editable: bool
    may_symlink: bool = False

    def make(self) -> list[str]:
        """Returns the user's files that are linked and not copied."""
        source, copy = str(self.source), str(self.copy)
        if self.source.is_dir():
            files = sorted(self._folders(source, copy, self.editable))
        else:
            files = [_File(self.source.stat().st_size, source, copy, self.editable)]
        shared, spent = [], 0
        for file in files:
            if "/__pycache__/" in file.source and self._link(file):  # Python only replaces these
                continue
            spent += max(file.size, _LEAST_FILE)
            is_copied = spent <= _BYTES_TO_COPY or (file.may_be_edited and file.size <= _LARGE)
            if not is_copied and self._link(file):
                shared.append(file.source)
                continue
            with suppress(PermissionError):  # the user's own commands cannot read it either
                shutil.copy2(file.source, file.place)
        return shared

    def _folders(self, source: str, copy: str, editable: bool) -> Iterator[_File]:
        """Make the folders and symbolic links, and yield the files."""
        Path(copy).mkdir(parents=True)
        with os.scandir(source) as entries:
            for entry in entries:
                place = f"{copy}/{entry.name}"
                edited = _may_be_edited(entry.name, editable)
                if entry.is_symlink():
                    Path(place).symlink_to(self._link_target(Path(entry), Path(place)))
                elif entry.is_dir():
                    yield from self._folders(entry.path, place, edited)
                elif entry.is_file():
                    yield _File(entry.stat().st_size, entry.path, place, edited)

    def _link(self, file: _File) -> bool:
        with suppress(OSError):  # another file system, or another user's file
            os.link(file.source, file.place)
            return True
        if self.may_symlink:
            Path(file.place).symlink_to(file.source)
        return self.may_symlink

    def _link_target(self, link: Path, place: Path) -> str:
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.is_relative_to(self.source):
            return os.path.relpath(self.copy / target.relative_to(self.source), place.parent)
        moved = self.moved(target)
        return os.path.relpath(moved, place.parent) if moved else str(target)


def rewrite(file: Path, change: Callable[[str], str]) -> None:
    """Edit a small text file of a mirror. It is replaced, since it may be a hard link."""
    if not file.is_file() or file.stat().st_size > _LARGE:
        return
    data, mode = file.read_bytes(), file.stat().st_mode
    if b"\0" in data:
        return
    changed = os.fsencode(change(os.fsdecode(data)))
    if changed != data:
        file.unlink()
        file.write_bytes(changed)
        file.chmod(mode)


def _may_be_edited(name: str, as_its_folder: bool) -> bool:
    """Tools keep their notes and caches under a dot, as in `node_modules/.package-lock.json`."""
    is_note = name.startswith(".") and name not in _STORES
    if is_note or name in ("bin", "pyvenv.cfg") or name.endswith(".pth"):
        return True
    return as_its_folder
