"""A project in a cloud's sandbox, which is reached through a lease."""

import base64
import shlex
import threading

from wmo_core import Backend, Candidate, Closable, Finished, fits
from wmo_harness.projects.place import FOLDER_MARK, OTHER_MARK, STREAM_BYTES

_OWN_TIMEOUT = 120
_LARGEST_FILE = 1 << 30
# What each exit status of the scripts below means
_FAULTS: dict[int | None, tuple[type[Exception], str]] = {
    10: (ValueError, "is a link that leaves the project"),
    11: (ValueError, "is not a regular file"),
    12: (FileNotFoundError, "does not exist"),
    13: (IsADirectoryError, "is a folder"),
}
_RESOLVE = """
    real=$(realpath -m -- "$WORKSPACE/$NAME")
    case $real/ in "$WORKSPACE"/*) ;; *) exit 10 ;; esac
    [ ! -e "$real" ] || [ -f "$real" ] || [ -d "$real" ] || exit 11
"""
_READ = '[ -e "$real" ] || exit 12; [ -f "$real" ] || exit 13; head -c {limit} "$real" >read'
_WRITE = '[ ! -d "$real" ] || exit 13; mkdir -p "${real%/*}" && base64 -d >"$real"'
# Each entry is a letter for its type, its name, and a null character.
_LIST = r"""
    [ -e "$real" ] || exit 12
    cd "$real" && find . -mindepth 1 -maxdepth 1 -printf '%y%f\0'
"""
_MARK_OF_TYPE = {"f": "", "d": FOLDER_MARK}


class LeasedPlace:
    """A `Place` in a lease's scratch folder.

    A lease can fetch files only from its checkout, so a file is read by copying it there first.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        try:
            self._lease = backend.lease(Candidate("", {}))
        except BaseException:
            self._close_backend()
            raise
        self.workspace = self._lease.scratch
        self._lock = threading.Lock()

    def read(self, path: str, limit: int = -1) -> bytes:
        limit = _LARGEST_FILE if limit < 0 else limit
        with self._lock:
            self._run_on(path, _READ.format(limit=limit))
            return self._lease.fetch(".", limit=limit)["read"]

    def write(self, path: str, data: bytes) -> None:
        self._run_on(path, _WRITE, base64.b64encode(data).decode())

    def entries(self, folder: str) -> list[str]:
        marks = {}
        for entry in self._run_on(folder, _LIST).split("\0")[:-1]:
            file_type, name = entry[0], entry[1:]
            marks[name] = _MARK_OF_TYPE.get(file_type, OTHER_MARK)
        return [name + marks[name] for name in sorted(marks)]

    def run(self, command: str, timeout: float) -> Finished:
        bash = shlex.join(["bash", "--noprofile", "--norc", "-c", command])
        script = f"cd {shlex.quote(self.workspace)} && exec {bash}"
        done = self._lease.run(script, env={"PYTHONDONTWRITEBYTECODE": "1"}, timeout=timeout)
        return Finished(done.exit_status, done.stdout[-STREAM_BYTES:], done.stderr[-STREAM_BYTES:])

    def close(self) -> None:
        self._lease.release()
        self._close_backend()

    def _close_backend(self) -> None:
        if fits(self._backend, Closable):
            self._backend.close()

    def _run_on(self, path: str, script: str, stdin: str = "") -> str:
        """The output of a script, in which `$real` is the path with its links resolved."""
        env = {"WORKSPACE": self.workspace, "NAME": path}
        done = self._lease.run(_RESOLVE + script, env=env, stdin=stdin, timeout=_OWN_TIMEOUT)
        if done.exit_status != 0:
            kind, cause = _FAULTS.get(done.exit_status, (OSError, f"failed: {done.stderr[-200:]}"))
            raise kind(f'"{path}" {cause}'.strip())
        return done.stdout
