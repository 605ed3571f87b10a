"""Find the files that a piece of code, or a command, is made of."""

import ast
import hashlib
import os
import re
import shlex
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".jq"}
# A command writes to the file that follows one of these, and does not read it.
_BEFORE_AN_OUTPUT = {">", ">>", ">|", "&>", "&>>", ">&", "tee", "-o", "--out", "--output", "--log"}
_SAMPLE_BYTES = 1 << 20
_SAMPLES = 64


def file_digest(path: Path) -> str:
    """A hash of a file's bytes, or of evenly spread samples of a huge one. "" if unreadable."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _SAMPLES * _SAMPLE_BYTES:
                return hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()
            digest = hashlib.sha256(str(size).encode())
            for number in range(_SAMPLES + 1):
                file.seek((size - _SAMPLE_BYTES) * number // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
            return digest.hexdigest()
    except OSError:
        return ""


def is_script(path: Path) -> bool:
    return path.suffix.lower() in _SCRIPT_SUFFIXES or os.access(path, os.X_OK)


def files_named_in(text: str) -> dict[str, Path]:
    """The files that a command or an option reads, by the word that names each.

    In `python judge.py --rules=rules.json >> calls.txt` they are judge.py and rules.json.
    """
    named = {}
    previous = ""
    for word in _words(text):
        if previous not in _BEFORE_AN_OUTPUT:
            for piece in (word, *re.split(r"[=,:\s]", word)):
                path = path_at(piece)
                if path and path.is_file() and path.suffix != ".log":
                    named[piece] = path
        previous = word
    return named


def path_at(text: str) -> Path | None:
    """The file or folder that a text names, as a shell would read it, if there is one."""
    try:
        path = Path(os.path.expandvars(text)).expanduser()
        return path if text and path.exists() else None
    except (OSError, RuntimeError, ValueError):  # any text may come here, of any length
        return None


def _words(text: str) -> list[str]:
    """The text itself, which may be a path with spaces, and then its words as a shell sees them."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # a quote that is never closed
        words = text.split()
    if path_at(text):
        return [text, *words]
    return words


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
