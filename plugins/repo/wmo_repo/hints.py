"""Say why a benchmark that works in the user's shell may fail in a checkout."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from wmo_repo.options import Options
from wmo_repo.paths import from_root
from wmo_repo.repository import some

_MISSING = re.compile(r"no such file|not ?found|cannot find|can't open|no module|ENOENT", re.I)
_SCRIPT = re.compile(r"\.(py|[cm]?[jt]s)$")
_CLUTTER = re.compile(r"\.wmo|wmo\.toml|__pycache__|\.\w+_cache|\.DS_Store|\.idea|\.vscode")


def untracked_hint(untracked: Sequence[str], options: Options, output: str) -> str:
    """Name the untracked files that a failed command may have needed, if there are any."""
    lacking = _lacking(untracked, options)
    text = "\n".join([options.command, *options.gates, *options.pre_gates, *options.setup, output])
    suspects = [path for path in lacking if _mentions(text, posixpath.basename(path))]
    if not suspects and _MISSING.search(output):
        suspects = lacking
    if not suspects:
        return ""
    fix = f"commit it, pass --link {shlex.quote(suspects[0])}, or make it with --setup"
    if _SCRIPT.search(suspects[0]):  # a linked script would import the user's copy of the targets
        fix = "commit it"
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


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(name.removesuffix('.py'))}(?![\w-])", text))
