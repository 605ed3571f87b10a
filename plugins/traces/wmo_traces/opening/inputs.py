"""The files that a user's words name: paths, folders, globs and `-`."""

import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from wmo_core import UsageError
from wmo_traces.opening.source import FileSource, Shared, is_hidden
from wmo_traces.opening.unpacking import Allowance


def sources(word: str, shared: Shared) -> Iterator[tuple[FileSource, bool]]:
    """Each file, and whether the user named that very file."""
    if word == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("there is nothing on standard input. Pipe traces in, or name a file.")
        yield _source("stdin", shared.saved(sys.stdin.buffer), shared), True
        return
    path = Path(os.path.expanduser(word))  # noqa: PTH111  (Path's own fails on an unknown user)
    try:
        if path.is_dir():
            found = list(_files_under(path, shared))
        elif not path.exists() and glob.escape(word) != word:
            matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
            found = list(dict.fromkeys(f for m in matches for f in _files_under(m, shared)))
        else:
            with path.open("rb") as stream:
                copy = path if path.is_file() else shared.saved(stream)
            yield _source(word, copy, shared), True
            return
        if not found:
            raise UsageError(f"there are no files in {word}. Check the path.")
        for file in found:
            yield _source(str(file), file, shared), False
    except OSError as error:
        raise UsageError(f"cannot read {word}: {error.strerror}. Check the path.") from error


def _files_under(path: Path, shared: Shared) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        shared.tally.skip(str(error.filename), f"cannot be read ({error.strerror})")

    if path.is_file():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        files = (Path(folder, name) for name in sorted(names) if not is_hidden(name))
        yield from (file for file in files if file.is_file())


def _source(name: str, path: Path, shared: Shared) -> FileSource:
    allowance = Allowance(name, path.stat().st_size, shared.max_unpack_ratio)
    return FileSource(name, lambda: path.open("rb"), allowance, shared)
