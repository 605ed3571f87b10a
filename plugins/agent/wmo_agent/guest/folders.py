"""Give an episode folders of its own, so that the files which it writes reach no other episode."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .events import is_a_write, listen


def move_in(root: Path, own: Path) -> None:
    """Work in a tree of links to the project at `root`. A file is copied before it is written."""
    home, view = own / "home", own.resolve() / "project"
    home.mkdir()
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(home)
    view.symlink_to(root)
    working = view / Path.cwd().relative_to(root)
    _unshare_folders(working, view)
    os.chdir(working)
    busy = False

    def before_writing(file: object) -> None:
        nonlocal busy
        if busy or not isinstance(file, (str, bytes, os.PathLike)):
            return
        path = Path(os.path.normpath(Path.cwd() / os.fsdecode(file)))
        busy = True
        try:
            if path.is_relative_to(view):
                _unshare_file(path, view)
        finally:
            busy = False

    def watch(event: str, details: tuple[Any, ...]) -> None:
        if is_a_write(event, details):
            before_writing(details[0])

    listen(["open", "sqlite3.connect"], watch)


def _unshare_folders(folder: Path, view: Path) -> None:
    """Turn each link on the way to a folder into a folder of links."""
    for step in (*reversed(folder.parents), folder):
        if step.is_relative_to(view) and step.is_symlink():
            shared = step.resolve()
            step.unlink()
            step.mkdir()
            for entry in shared.iterdir():
                (step / entry.name).symlink_to(entry)


def _unshare_file(path: Path, view: Path) -> None:
    _unshare_folders(path.parent, view)
    if path.is_symlink() and path.is_file():
        shared = path.resolve()
        path.unlink()
        shutil.copyfile(shared, path)
