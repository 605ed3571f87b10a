"""Where a project's files lie and its commands run. Nothing else touches either."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Protocol, runtime_checkable

from wmo_core import Confinement, Context, Finished, Mount, Sandbox, UsageError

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

    Each of the `shown` folders appears in it under its name, and is read-only.
    """

    def __init__(
        self,
        context: Context,
        folder: Path,
        *,
        shown: Mapping[str, Path] | None = None,
        workspace: str = WORKSPACE,
        allow_unsandboxed: bool = False,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.workspace = workspace.rstrip("/")
        self._context, self._folder = context, folder.resolve()
        self._shown = {name: source.resolve() for name, source in (shown or {}).items()}
        self._allow_unsandboxed = allow_unsandboxed
        # No command may swap a file for a link between the check of a path and its use.
        self._lock = threading.Lock()

    def read(self, path: str, limit: int = -1) -> bytes:
        with self._lock, self._real(path).open("rb") as file:
            return file.read(limit)

    def write(self, path: str, data: bytes) -> None:
        if (top := path.partition("/")[0]) in self._shown:
            raise PermissionError(f"{top}/ is read-only")
        with self._lock:
            file = self._real(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    def entries(self, folder: str) -> list[str]:
        with self._lock, os.scandir(self._real(folder)) as found:
            marks = {entry.name: _mark(entry) for entry in found}
        if folder == ".":
            marks |= dict.fromkeys(self._shown, FOLDER_MARK)
        return [name + marks[name] for name in sorted(marks)]

    def run(self, command: str, timeout: float) -> Finished:
        sandbox = self._context.service(Sandbox)
        mounts = [Mount(self._folder, self.workspace, writable=True)]
        for name, source in self._shown.items():
            mounts.append(Mount(source, f"{self.workspace}/{name}"))
        confinement = Confinement(
            mounts=mounts,
            cwd=self.workspace,
            env={"PYTHONDONTWRITEBYTECODE": "1"},
            output_bytes=STREAM_BYTES,
            allow_unsandboxed=self._allow_unsandboxed,
        )
        with self._lock:
            if self._allow_unsandboxed:
                self._link_if_unmounted(sandbox)
            words = ["bash", "--noprofile", "--norc", "-c", command]
            return sandbox.run(words, confinement, timeout=timeout)

    def close(self) -> None:
        """The folder is its owner's to remove."""

    def _real(self, path: str) -> Path:
        """Where a path leads on this machine.

        A command may have left a link to anywhere, or a pipe that would never open.
        """
        root, parts = self._folder, PurePosixPath(path).parts
        if parts and parts[0] in self._shown:
            root, parts = self._shown[parts[0]], parts[1:]
        real = Path(os.path.realpath(root.joinpath(*parts)))
        if not real.is_relative_to(root):
            raise ValueError(f'"{path}" is a link that leaves the project')
        if real.exists() and not (real.is_file() or real.is_dir()):
            raise ValueError(f'"{path}" is not a regular file')
        return real

    def _link_if_unmounted(self, sandbox: Sandbox) -> None:
        """With no sandbox nothing is mounted, so links stand in for the shown folders."""
        try:
            sandbox.check()
        except UsageError:
            for name, source in self._shown.items():
                if not os.path.lexists(self._folder / name):
                    (self._folder / name).symlink_to(source)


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
