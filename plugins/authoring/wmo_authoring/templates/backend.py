"""Give each lease a place of its own. Replace the folder with your container or machine."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from wmo_core import Candidate, Finished


class FolderBackend:
    def lease(self, candidate: Candidate) -> "FolderLease":
        lease = FolderLease()
        for name, text in candidate.files.items():
            path = Path(lease.folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode("utf-8", "surrogateescape"))
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        return lease


class FolderLease:
    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp(prefix="wmo-checkout-")
        self.scratch = tempfile.mkdtemp(prefix="wmo-scratch-")

    def run(
        self, command: str, *, env: Mapping[str, str], stdin: str = "", timeout: float | None = None
    ) -> Finished:
        # A model may have written this code, so it gets none of the user's keys.
        plain = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        with subprocess.Popen(
            command,
            shell=True,
            cwd=self.folder,
            env={**plain, **env},
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that its children can be stopped with it
        ) as process:
            try:
                out, err = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                return Finished(None, "", f"stopped after {timeout} seconds")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return Finished(process.returncode, out, err)

    def fetch(self, folder: str, *, limit: int, skip: Collection[str] = ()) -> dict[str, bytes]:
        files = {}
        for path in Path(self.folder, folder).glob("*"):
            if path.is_file() and not path.is_symlink() and path.name not in skip:
                with path.open("rb") as file:
                    files[path.name] = file.read(limit)
        return files

    def release(self) -> None:
        for folder in (self.folder, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)
