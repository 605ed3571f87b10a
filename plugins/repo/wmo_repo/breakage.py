"""Break files of a checkout on purpose. A command that does not notice is not using them."""

import posixpath
import shlex
from collections.abc import Iterable

_NONSENSE = "wmo broke this file on purpose ( ' \"\n"
_PYTHON = '\n\nraise RuntimeError("wmo broke this file on purpose")\n'
_JAVASCRIPT = '\nthrow new Error("wmo broke this file on purpose");\n'
JAVASCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")


def unreadable(paths: Iterable[str]) -> str:
    """A shell script that fills each file with nonsense."""
    return "".join(_write(_NONSENSE, ">", path) for path in paths)


def unrunnable(paths: Iterable[str]) -> str:
    """A shell script after which Python and JavaScript files still parse, and fail when loaded.

    In `ruff check && pytest`, nonsense would stop the linter, and say nothing of the tests.
    """
    lines = []
    for path in paths:
        suffix = posixpath.splitext(path)[1]
        if suffix == ".py":
            lines.append(_write(_PYTHON, ">>", path))
        elif suffix not in JAVASCRIPT_SUFFIXES:
            lines.append(_write(_NONSENSE, ">", path))
        elif not path.endswith(f".d{suffix}"):
            lines.append(_write(_JAVASCRIPT, ">>", path))
    return "".join(lines)


def emptied(path: str) -> str:
    """A shell script that deletes the files at a path. It follows no link, and writes to none."""
    return f"find {shlex.quote(f'./{path}')} -type f -exec rm -f {{}} +\n"


def _write(text: str, how: str, path: str) -> str:
    return f"printf %s {shlex.quote(text)} {how} {shlex.quote(f'./{path}')}\n"
