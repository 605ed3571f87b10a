"""Find the files that a piece of code, or a command, is made of."""

import ast
import hashlib
import os
import re
import shlex
import sysconfig
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path

_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jq"}
# A command writes to the file that follows one of these, and does not read it.
_BEFORE_AN_OUTPUT = {">", ">>", ">|", "&>", "&>>", ">&", "tee", "-o", "--out", "--output", "--log"}
_PIECE = re.compile(r""">>?|[^\s=,:;()<>|&"'`]+""")
_MODULE = re.compile(r"\w{1,100}(\.\w{1,100})*")
_LARGEST_READ_WHOLE = 64 << 20
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16
# How much of a folder is read. Its other files, as most of a .venv, count by name and size.
_MOST_FILES_READ, _MOST_BYTES_READ = 2000, 256 << 20
_CACHES = {"__pycache__", ".git", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def file_digest(path: Path) -> str:
    """A hash of a file's bytes, or of evenly spread samples of a huge one. "" if unreadable."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _LARGEST_READ_WHOLE:
                return hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()
            digest = hashlib.sha256(str(size).encode())
            for number in range(_SAMPLES + 1):
                file.seek((size - _SAMPLE_BYTES) * number // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
            return digest.hexdigest()
    except OSError:
        return ""


def folder_digest(folder: Path) -> str:
    """A hash of the names and the content of a folder's files, without those that are caches."""
    digest = hashlib.sha256()
    bytes_read = 0
    for number, file in enumerate(_files_under(folder)):
        size = file.stat().st_size
        digest.update(os.fsencode(f"{file.relative_to(folder)}\0{size}\0"))
        if number < _MOST_FILES_READ and bytes_read < _MOST_BYTES_READ:
            digest.update(file_digest(file).encode())
            bytes_read += size if size <= _LARGEST_READ_WHOLE else _SAMPLES * _SAMPLE_BYTES
    return digest.hexdigest()


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(set(subfolders) - _CACHES)
        for name in sorted(names):
            file = Path(parent, name)
            if file.suffix != ".log" and file.is_file():
                yield file


def is_script(path: Path) -> bool:
    if path.suffix.lower() in _SCRIPT_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def files_named_in(text: str) -> dict[str, Path]:
    """The files that a command or an option reads, by the word that names each.

    In `python judge.py --rules=rules.json >> calls.txt` they are judge.py and rules.json.
    """
    pieces = [text]  # which may be one path with spaces
    pieces += _inputs_among(_words(text))
    pieces += _inputs_among(_PIECE.findall(text))  # inside quotes, or after = or :
    named = {}
    for piece in pieces:
        path = path_at(piece)
        if path and path.is_file() and path.suffix != ".log":
            named[piece] = path
    return named


def modules_run_by(command: str) -> list[Path]:
    """The user's files behind each `python -m NAME` in a command, with those that they import."""
    words = _PIECE.findall(command)
    folders = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    for value in re.findall(r"PYTHONPATH=(\S+)", command):
        folders += value.strip("\"'").split(os.pathsep)
    names = [word for before, word in pairwise(words) if before == "-m" and _MODULE.fullmatch(word)]
    found = []
    for folder, name in product(folders, names):
        top = Path(folder).resolve()
        for file in _files_along(top, f"{name}.__main__"):
            found += with_own_imports(file, top)
    return list(dict.fromkeys(found))


def _inputs_among(words: Sequence[str]) -> list[str]:
    """The words, without those that name where output goes."""
    kept = [word for word in words if word not in ("-a", "--append")]  # as in tee -a FILE
    return [word for before, word in pairwise(["", *kept]) if before not in _BEFORE_AN_OUTPUT]


def path_at(text: str) -> Path | None:
    """The file or folder that a text names, as a shell would read it, if there is one."""
    try:
        path = Path(os.path.expandvars(text)).expanduser()
        return path if text and path.exists() else None
    except (OSError, RuntimeError, ValueError):  # any text may come here, of any length
        return None


def _words(text: str) -> list[str]:
    """As a shell sees them."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:  # a quote that is never closed
        return text.split()


def with_own_imports(file: Path, top: Path) -> list[Path]:
    """A Python file, and each module under the folder `top` that it imports, however indirectly.

    The source is read and not run, so an import inside a function is found too.
    """
    found = [file]
    for module in found:  # the list grows on the way
        for imported in _imported_files(module, top):
            if imported not in found:
                found.append(imported)
    return found


def is_installed(file: Path) -> bool:
    """Whether it belongs to Python or to an installed package, and is not the user's own."""
    in_packages = any(part in ("site-packages", "dist-packages") for part in file.parts)
    return in_packages or file.is_relative_to(sysconfig.get_path("stdlib"))


def _imported_files(file: Path, top: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(top, alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            start = file.parents[node.level - 1] if node.level else top
            for alias in node.names:  # each name may be a module too
                yield from _files_along(start, f"{node.module or ''}.{alias.name}".lstrip("."))


def _files_along(folder: Path, dotted_name: str) -> Iterator[Path]:
    """For `a.b`, those of a.py, a/__init__.py, a/b.py and a/b/__init__.py that exist."""
    for name in dotted_name.split("."):
        for file in (folder / f"{name}.py", folder / name / "__init__.py"):
            if file.is_file():
                yield file
        folder /= name
