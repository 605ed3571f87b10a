"""The files that a user's inputs name: paths, folders, globs and `-`."""

import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wmo_core import UsageError
from wmo_traces.opening.source import FileSource, is_hidden
from wmo_traces.opening.unpacking import UnpackLimit
from wmo_traces.opening.workspace import Workspace


class InputFile(NamedTuple):
    """A file, and whether the user named that very file, and not a folder or glob that has it."""

    source: FileSource
    is_named: bool


def input_files(given: str, workspace: Workspace) -> Iterator[InputFile]:
    if given == "-":
        yield InputFile(_standard_input(workspace), is_named=True)
        return
    path = Path(os.path.expanduser(given))  # noqa: PTH111  (Path's own fails on an unknown user)
    try:
        if path.is_dir():
            files = _files_under(path, workspace)
        elif not path.exists() and glob.escape(given) != given:
            files = _files_matching(path, workspace)
        else:
            yield InputFile(_named_file(given, path, workspace), is_named=True)
            return
        if not files:
            raise UsageError(f"there are no files in {given}. Check the path.")
        for file in files:
            yield InputFile(_source(str(file), file, workspace), is_named=False)
    except OSError as error:
        raise UsageError(f"cannot read {given}: {error.strerror}. Check the path.") from error


def _standard_input(workspace: Workspace) -> FileSource:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("there is nothing on standard input. Pipe traces in, or name a file.")
    return _source("stdin", workspace.save(sys.stdin.buffer), workspace)


def _named_file(name: str, path: Path, workspace: Workspace) -> FileSource:
    with path.open("rb") as stream:
        if not path.is_file():  # a pipe, which can be read only once
            path = workspace.save(stream)
    return _source(name, path, workspace)


def _files_matching(pattern: Path, workspace: Workspace) -> list[Path]:
    """The files that a glob matches, and those in the folders that it matches, each once."""
    files = []
    for match in sorted(glob.glob(str(pattern), recursive=True)):  # noqa: PTH207
        files += _files_under(Path(match), workspace)
    return list(dict.fromkeys(files))


def _files_under(path: Path, workspace: Workspace) -> list[Path]:
    def report_unreadable(error: OSError) -> None:
        workspace.report.skip(str(error.filename), f"cannot be read ({error.strerror})")

    if path.is_file():
        return [path]
    found = []
    for folder, subfolders, names in os.walk(path, onerror=report_unreadable):
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
        found += [Path(folder, name) for name in sorted(names) if not is_hidden(name)]
    return [file for file in found if file.is_file()]


def _source(name: str, path: Path, workspace: Workspace) -> FileSource:
    limit = UnpackLimit(name, path.stat().st_size, workspace.max_unpack_ratio)
    return FileSource(name, lambda: path.open("rb"), limit, workspace)
