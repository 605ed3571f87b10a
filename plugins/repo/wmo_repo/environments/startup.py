"""Runs as `sitecustomize` in each Python that a command starts, to make it import the checkout.

It serves the Pythons that have no private copy: conda's, or one that only a script names. A copy
of this file ends with a call of `start`. It runs in the user's Python, so it needs nothing newer
than 3.7, and imports only what has been loaded by then.
"""

# ruff: noqa: PTH100, PTH110, PTH117, PTH118, PTH120, PTH123
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WITNESS = "WMO_WITNESS"  # names a file in which to list each module and file that is loaded


class Redirect:
    """An import hook that asks the others, and moves what they find in a working tree."""

    def __init__(self, roots: list[str], checkout: str, deleted: list[str]) -> None:
        self.roots = roots
        self.checkout = checkout
        self.deleted = deleted

    def moved(self, path: str) -> str:
        if not os.path.isabs(path):
            return path
        real, prefix = os.path.realpath(path), os.path.realpath(sys.prefix)
        for root in self.roots:
            if _inside(real, root):
                is_installed = prefix != root and _inside(prefix, root) and _inside(real, prefix)
                relative = os.path.relpath(real, root)
                place = os.path.normpath(os.path.join(self.checkout, relative))
                if not is_installed and (os.path.exists(place) or relative in self.deleted):
                    return place
                break
        return path

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            # The path finder follows sys.path, and what a program adds there is its own choice.
            if getattr(finder, "__name__", "") != "PathFinder":
                spec = self._moved_spec(spec)
            if spec.has_location:
                _note(name, str(spec.origin))
            return spec
        return None

    def _moved_spec(self, spec: Any) -> Any:
        if not spec.has_location or self.moved(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(spec.name, self.moved(spec.origin))


def start(roots: list[str], checkout: str, deleted: list[str]) -> None:
    redirect = Redirect(roots, checkout, deleted)
    sys.path[:] = [redirect.moved(path) for path in sys.path]
    has_hooks = any("importlib" not in str(getattr(f, "__module__", "")) for f in sys.meta_path)
    if has_hooks or WITNESS in os.environ:
        sys.meta_path.insert(0, redirect)
    if WITNESS in os.environ and hasattr(sys, "addaudithook"):
        sys.addaudithook(_note_opened)
    _run_the_users_own()


def _run_the_users_own() -> None:
    """Ours hides any other `sitecustomize`."""
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _note_opened(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
        return
    path = os.fsdecode(arguments[0])
    if path != os.environ.get(WITNESS) and not path.endswith(".pyc"):
        _note("", os.path.abspath(path))


def _note(module: str, path: str) -> None:
    log = os.environ.get(WITNESS)
    if not log:
        return
    try:
        with open(log, "ab") as file:
            file.write(os.fsencode(f"{module}\t{path}\n"))
    except Exception:  # a test may have replaced `open`, and must not fail for our sake
        return


def _inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)
