"""A private copy of a folder of installed packages, whose links lead to the checkout."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LARGE = 1 << 20
_STORES = (".pnpm", ".bun", ".store")  # where those installers keep the packages themselves


@dataclass(frozen=True)
class Mirror:
    """Copies `source` to `copy`. `moved` gives the checkout's place for a path of the user's.

    Installers replace a file and do not edit it, so a hard link keeps the original safe from them.
    Any other set-up command may edit one, so with `editable` only large files are linked.
    Across file systems a symbolic link stands in, if `may_symlink`: Node would follow it home.
    """

    source: Path
    copy: Path
    moved: Callable[[Path], Path | None]
    editable: bool
    may_symlink: bool = False

    def make(self) -> None:
        self._folder(str(self.source), str(self.copy), self.editable)

    def _folder(self, source: str, copy: str, editable: bool) -> None:
        Path(copy).mkdir(parents=True)
        with os.scandir(source) as entries:
            for entry in entries:
                place = f"{copy}/{entry.name}"
                edited = _may_be_edited(entry.name, editable)
                if entry.is_symlink():
                    Path(place).symlink_to(self._link_target(Path(entry), Path(place)))
                elif entry.is_dir():
                    self._folder(entry.path, place, edited)
                elif entry.is_file():
                    self._file(entry.path, place, share=not edited or entry.stat().st_size > _LARGE)

    def _file(self, source: str, place: str, *, share: bool) -> None:
        if share:
            with suppress(OSError):  # another file system, or another user's file
                os.link(source, place)
                return
        if share and self.may_symlink:
            Path(place).symlink_to(source)
            return
        with suppress(PermissionError):  # the user's own commands cannot read it either
            shutil.copy2(source, place)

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
    if name == "__pycache__":
        return False
    is_note = name.startswith(".") and name not in _STORES
    if is_note or name in ("bin", "pyvenv.cfg") or name.endswith(".pth"):
        return True
    return as_its_folder
