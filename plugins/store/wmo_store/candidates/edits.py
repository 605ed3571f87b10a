"""Decide whether changes may be made to a tree, and spell them out for git fast-import."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping

from wmo_core import CandidateError
from wmo_store.candidates.tree import EXECUTABLE, LINK, PLAIN, SUBMODULE, Entry

MAX_FILES = 2000
MAX_BYTES = 16 << 20

# What NTFS and HFS+ also take for ".git", once the characters that HFS+ ignores are gone.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def check_size(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        raise CandidateError(
            f"the change is too large: {files:,} files and {size:,} bytes, where the most is "
            f"{MAX_FILES:,} files and {MAX_BYTES:,} bytes. List generated files in .gitignore."
        )


def import_commands(entries: Mapping[str, Entry], changes: Mapping[str, str | None]) -> bytes:
    """The file commands of a commit, or a `CandidateError` that says what may not be done."""
    for path in changes:
        _check_path(path)
    contents = {path: _encode(path, text) for path, text in changes.items() if text is not None}
    check_size(len(changes), sum(map(len, contents.values())))
    _check_places(entries, changes)
    commands = [b"D %s\n" % _quote(p) for p in changes if p not in contents and p in entries]
    for path, data in contents.items():
        # A proposal holds only text, so a new script is known by its first line.
        new_mode = EXECUTABLE if data.startswith(b"#!") else PLAIN
        mode = entries[path].mode if path in entries else new_mode
        commands.append(
            b"M %s inline %s\ndata %d\n%s\n" % (mode.encode(), _quote(path), len(data), data)
        )
    return b"".join(commands)


def _check_path(path: str) -> None:
    if not isinstance(path, str):
        raise CandidateError(f"the path {path!r:.80} is not a string.")
    parts = re.split(r"[/\\]", path)
    if path.startswith(("/", "\\")) or ".." in parts:
        raise CandidateError(f"the path {path!r} leaves the tree.")
    if any(_GIT_FOLDER.fullmatch(_IGNORED_BY_HFS.sub("", part)) for part in parts):
        raise CandidateError(f"the path {path!r} is inside .git.")
    lengths = [len(_encode(path, part)) for part in parts]
    if "\0" in path or "." in parts or not all(0 < n < 256 for n in lengths) or len(path) > 1000:
        raise CandidateError(f"{path!r:.80} is not a plain path, such as folder/file.txt.")


def _check_places(entries: Mapping[str, Entry], changes: Mapping[str, str | None]) -> None:
    """Git would let a file take a folder's place, and so delete files that nobody named."""
    written = [path for path, text in changes.items() if text is not None]
    for path in written:
        if path in entries and entries[path].mode in (LINK, SUBMODULE):
            raise CandidateError(f"{path!r} is a link or a submodule; only files may change.")
    kept = [path for path in entries if path not in changes or changes[path] is not None]
    files = {_fold(path): path for path in kept}
    for path in written:
        if path not in entries and (twin := files.setdefault(_fold(path), path)) != path:
            raise CandidateError(f"{path!r} and {twin!r} are one file on some disks.")
    folders = {folder for path in files for folder in _folders_of(path)}
    for path in changes:
        if _fold(path) in folders and (path not in entries or changes[path] is not None):
            raise CandidateError(f"{path!r} is a folder. Name each file in it.")
    for path in written:
        if blocking := next((f for f in _folders_of(_fold(path)) if f in files), None):
            raise CandidateError(f"{path!r} goes through {files[blocking]!r}, a file or a link.")


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _fold(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _encode(path: str, text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except (AttributeError, UnicodeEncodeError) as error:
        raise CandidateError(f"the change to {path!r} is not valid text.") from error


def _quote(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
