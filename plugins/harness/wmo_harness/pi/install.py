"""Find Node, and install pi from npm into the user's cache."""

import os
import shutil
import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import Context, InfrastructureError, Report, UsageError

VERSION = "0.80.3"
PACKAGES = [f"@earendil-works/{name}@{VERSION}" for name in ("pi-agent-core", "pi-ai")]
_GET_NODE = 'Install it, for example with: conda install -c conda-forge "nodejs>=22.19"'


def pi_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "wmo", f"pi-{VERSION}").resolve()


def find_node() -> Path:
    """The program itself: what is on the path may be a version manager's shim."""
    if (node := shutil.which("node")) is None:
        raise UsageError(f"pi needs Node 22.19 or later, and there is none.\n{_GET_NODE}")
    ask = [node, "-p", "process.versions.node + ' ' + process.execPath"]
    said = subprocess.run(ask, capture_output=True, text=True, check=False).stdout
    version, _, path = said.strip().partition(" ")
    if [int(part) for part in version.split(".") if part.isdigit()] < [22, 19]:
        found = version or "not working"
        raise UsageError(f"pi needs Node 22.19 or later, and {node} is {found}.\n{_GET_NODE}")
    return Path(path).resolve()


class InstallCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        pass

    def run(self, args: Namespace) -> Report:
        folder = pi_folder()
        find_node()
        if not folder.is_dir():
            self._context.say(f"Installing pi {VERSION} from npm (about 140 MB).")
            try:
                _install(folder)
            except OSError as error:
                if not folder.is_dir():  # or else another process has just installed it
                    fix = "Set XDG_CACHE_HOME to a folder that you can write."
                    raise UsageError(f"cannot make {folder}: {error.strerror}. {fix}") from error
        return Report({"version": VERSION, "folder": str(folder)}, f"pi {VERSION} is in {folder}.")


def _install(folder: Path) -> None:
    """The folder appears only when it is complete. No package's install script runs."""
    if (npm := shutil.which("npm")) is None:
        raise UsageError(f"npm, which comes with Node, is missing.\n{_GET_NODE}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "pi")
        draft.mkdir()
        flags = ["--ignore-scripts", "--save-exact", "--no-audit", "--no-fund"]
        command = [npm, "install", "--prefix", str(draft), *flags, *PACKAGES]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            said = " ".join(done.stderr.split())[:300]
            raise InfrastructureError(f"npm could not install pi: {said}\nCheck npm's registry.")
        draft.rename(folder)
