"""Where a project's files lie and its commands run. Nothing else touches either."""

import os
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from typing import Protocol, runtime_checkable

from wmo_core import Confinement, Context, Finished, Sandbox, UsageError
from wmo_harness.projects.showing import Shown
from wmo_harness.sandbox.walls import search_path

WORKSPACE = "/home/user/project"
STREAM_BYTES = 16 * 1024
FOLDER_MARK, OTHER_MARK = "/", "@"  # what follows a name in a listing, as with `ls -F`


@runtime_checkable
class Place(Protocol):
    """A project's folder, on this machine or on another. Commands see it at `workspace`.

    A path is relative, with no `..`. A bad file is an `OSError`, and a bad link a `ValueError`.
    """

    workspace: str

    def read(self, path: str, limit: int = -1) -> bytes:
        """At most `limit` bytes of a regular file. A folder is an `IsADirectoryError`."""

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, and the folders above it."""

    def entries(self, folder: str) -> list[str]:
        """Names, with `/` after a folder's, and `@` after all else that is not a regular file."""

    def run(self, command: str, timeout: float) -> Finished:
        """Run bash in the workspace, with no network and no keys."""

    def close(self) -> None:
        """Give the place up. Safe to repeat."""


class LocalPlace:
    """A `Place` in a folder of this machine. Only `run` needs the sandbox.

    Each of `shown` appears in it at that path, and is read-only. See `Shown` for `stand_ins`.
    """

    def __init__(
        self,
        context: Context,
        folder: Path,
        *,
        shown: Mapping[str, Path] | None = None,
        stand_ins: Mapping[str, Path] | None = None,
        workspace: str = WORKSPACE,
        allow_unsandboxed: bool = False,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.workspace = workspace.rstrip("/")
        self._context, self._folder = context, folder.resolve()
        self._shown = Shown(self._folder, shown or {}, stand_ins or {})
        self._allow_unsandboxed = allow_unsandboxed
        # No command may swap a file for a link between the check of a path and its use.
        self._lock = threading.Lock()

    def read(self, path: str, limit: int = -1) -> bytes:
        with self._lock, self._real(path).open("rb") as file:
            return file.read(limit)

    def write(self, path: str, data: bytes) -> None:
        if name := self._shown.holding(path):
            raise PermissionError(f"{name}/ is read-only")
        with self._lock:
            file = self._real(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    def entries(self, folder: str) -> list[str]:
        with self._lock, os.scandir(self._real(folder)) as found:
            marks = {entry.name: _mark(entry) for entry in found}
        for name, source in self._shown.directly_in(folder).items():
            marks[name] = FOLDER_MARK if source.is_dir() else ""
        return [name + marks[name] for name in sorted(marks)]

    def run(self, command: str, timeout: float) -> Finished:
        sandbox = self._context.service(Sandbox)
        path = search_path(self._shown.programs())
        with self._lock:
            confinement = Confinement(
                mounts=self._shown.mounts(self.workspace),
                cwd=self.workspace,
                env={"PYTHONDONTWRITEBYTECODE": "1", "PATH": path},
                output_bytes=STREAM_BYTES,
                allow_unsandboxed=self._allow_unsandboxed,
            )
            words = ["bash", "--noprofile", "--norc", "-c", command]
            with self._shown.as_links() if self._is_unsandboxed(sandbox) else nullcontext():
                return sandbox.run(words, confinement, timeout=timeout)

    def close(self) -> None:
        """The folder is its owner's to remove."""

    def _real(self, path: str) -> Path:
        """Where a path leads on this machine.

        A command may have left a link to anywhere, or a pipe that would never open.
        """
        root, inside = self._folder, PurePosixPath(path)
        if name := self._shown.holding(path):
            root, inside = self._shown.source(name), inside.relative_to(name)
        real = Path(os.path.realpath(root / inside))
        if not real.is_relative_to(root):
            raise ValueError(f'"{path}" is a link that leaves the project')
        if real.exists() and not (real.is_file() or real.is_dir()):
            raise ValueError(f'"{path}" is not a regular file')
        return real

    def _is_unsandboxed(self, sandbox: Sandbox) -> bool:
        if not self._allow_unsandboxed:
            return False
        try:
            sandbox.check()
        except UsageError:
            return True
        return False


def _mark(entry: os.DirEntry[str]) -> str:
    if entry.is_dir(follow_symlinks=False):
        return FOLDER_MARK
    return "" if entry.is_file(follow_symlinks=False) else OTHER_MARK


def relative(path: str, workspace: str | None = None) -> str:
    """The plain form of a path. It may be absolute only if it lies in `workspace`."""
    pure = PurePosixPath(path)
    if workspace and pure.is_relative_to(workspace):
        pure = pure.relative_to(workspace)
    if pure.is_absolute() or ".." in pure.parts or "\0" in path:
        raise ValueError(f"{path!r:.200} leaves the project. Give a relative path with no '..'")
    return str(pure)
