"""Say why a benchmark that works in the user's shell may fail in a checkout."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from wmo_repo.causes import cause_in
from wmo_repo.environments.builds import BUILD_FOLDERS
from wmo_repo.options import Options
from wmo_repo.paths import from_root
from wmo_repo.repository import some

_MISSING = re.compile(r"no such file|not ?found|cannot find|can't open|no module|ENOENT", re.I)
_MISSING_MODULE = re.compile(
    r"No module named '?([\w.]+)|cannot import name '(\w+)'"
    r"|Cannot find (?:module|package) '([^']+)'"
)
_CLUTTER = re.compile(r"\.wmo|wmo\.toml|__pycache__|\.\w+_cache|\.DS_Store|\.idea|\.vscode")


def untracked_hint(untracked: Sequence[str], options: Options, output: str) -> str:
    """Name the untracked files that a failed command may have needed, if there are any."""
    lacking = _lacking(untracked, options)
    commands = "\n".join([options.command, *options.gates, *options.pre_gates, *options.setup])
    suspects = _holding_missing_modules(lacking, output)
    if not suspects:
        said = f"{commands}\n{cause_in(output)}"
        suspects = [path for path in lacking if _mentions(said, posixpath.basename(path))]
    if not suspects and _MISSING.search(output) and not _MISSING_MODULE.search(output):
        suspects = [path for path in lacking if not _is_hidden(path)]
    if not suspects:
        return ""
    if built := [path for path in suspects if posixpath.basename(path) in BUILD_FOLDERS]:
        fix = f"build {built[0]} from each candidate's code with --setup CMD"
        if others := [path for path in suspects if path not in built]:
            fix += f", and for what is not built, pass --link {shlex.quote(others[0])}"
    else:
        fix = f"commit it, pass --link {shlex.quote(suspects[0])}, or make it with --setup"
    return f"Commands run in a clean checkout, which lacks the untracked {some(suspects)}: {fix}."


def keys_hint(withheld: list[str], *, local: bool) -> str:
    if not local:
        return (
            "A remote benchmark sees only the variables given with: wmo env load FILE --allow NAME"
        )
    if not withheld:
        return ""
    return (
        f"It was not given {', '.join(withheld)}; to pass a key, put it in a file and run: "
        "wmo env load FILE --allow NAME"
    )


def _lacking(untracked: Sequence[str], options: Options) -> list[str]:
    """The untracked paths that are neither linked nor clutter, from where the commands run."""
    linked = {from_root(options.folder, path) for path in options.link}
    return [
        posixpath.relpath(path, options.folder or ".")
        for path in untracked
        if path not in linked and not _CLUTTER.fullmatch(posixpath.basename(path))
    ]


def _holding_missing_modules(lacking: Sequence[str], output: str) -> list[str]:
    """`No module named 'shop._version'` is about `src/shop/_version.py`."""
    names = set()
    for python, imported, node in _MISSING_MODULE.findall(output):
        names.update([python.rpartition(".")[2], imported])
        if node.startswith((".", "/")):
            names.update(part.partition(".")[0] for part in node.split("/"))
        elif node:
            names.add("node_modules")
    names.discard("")
    return [
        path
        for path in lacking
        if Path(path).name.partition(".")[0] in names and not path.endswith(".egg-info")
    ]


def _is_hidden(path: str) -> bool:
    """Such a folder is some tool's own, and is a suspect only if something names it."""
    return posixpath.basename(path).startswith(".")


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name.removesuffix('.py'))}(?![\w-])", text))
