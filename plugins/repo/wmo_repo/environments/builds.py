"""Tell build output from data, among the files that git does not track."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wmo_repo.protection import is_source

MOST_ENTRIES = 10_000  # a data set may have millions
BUILD_FOLDERS = ("dist", "build", "_build", "out", "target", "lib", "bin", "obj", ".next")
_COMPILED = (".so", ".dylib", ".a", ".o", ".class", ".jar", ".wasm", ".node")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"#!")
_IN_ANY_PACKAGE = {"index", "main", "__init__", "__main__"}


def entries(top: Path) -> list[Path]:
    """A path and what it holds, the nearest first, up to `MOST_ENTRIES`."""
    found = [top]
    for path in found:
        if path is top or not path.is_symlink():
            with suppress(OSError), os.scandir(path) as inside:
                found += map(Path, islice(inside, MOST_ENTRIES - len(found)))
    return found


def is_build_output(path: Path) -> bool:
    """Whether it holds code, or is named like a folder that a build would fill."""
    if path.name in BUILD_FOLDERS and path.is_dir():
        return True
    return any(map(_is_code, entries(path)))


def built_from(root: Path, path: str, targets: Sequence[str]) -> list[str]:
    """The targets of which an untracked path seems to hold a build, going by names.

    `lib/dist` is built from `lib/src/index.ts`, and `out/solver.js` from `solver.ts` anywhere.
    """
    place = root / path
    names = {_name(file) for file in entries(place) if _is_code(file)}
    found = []
    for target in filter(is_source, targets):
        name = _name(Path(target))
        if place.name in BUILD_FOLDERS and (root / target).is_relative_to(place.parent):
            is_built = name in names or (place.name == "dist" and bool(names))
        else:
            is_built = name in names and name not in _IN_ANY_PACKAGE
        if is_built:
            found.append(target)
    return found


def _name(file: Path) -> str:
    return file.name.partition(".")[0]


def _is_code(file: Path) -> bool:
    if file.suffix in _COMPILED or (is_source(file.name) and file.suffix != ".sql"):
        return True
    if not file.suffix and os.access(file, os.X_OK) and file.is_file():
        with suppress(OSError), file.open("rb") as opened:
            return opened.read(4).startswith(_PROGRAM_STARTS)
    return False
