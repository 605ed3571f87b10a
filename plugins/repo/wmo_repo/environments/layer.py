"""Put a virtual environment over a Python that has none, such as conda's, to take installs."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wmo_repo.environments.python import VirtualEnvironment

_TIMEOUT = 60
_WHERE = """
import json, site, sys, sysconfig
scripts = [sysconfig.get_path("scripts"), site.getuserbase() + "/bin"]
sites = site.getsitepackages() + [site.getusersitepackages()]
print(json.dumps([sys.executable, sys.prefix != sys.base_prefix, scripts, sites]))
"""


@dataclass(frozen=True)
class PlainPython:
    """An interpreter outside any virtual environment, and the folders that pip installs into."""

    executable: str
    scripts: list[Path]
    sites: list[Path]

    @classmethod
    def first_on_path(cls, variables: Mapping[str, str]) -> "PlainPython | None":
        """It is asked where it lives, since the program may be a shim, as pyenv's is."""
        path = variables.get("PATH")
        program = shutil.which("python", path=path) or shutil.which("python3", path=path)
        if not program or VirtualEnvironment.around(program):
            return None
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            answer = subprocess.check_output(
                [program, "-I", "-c", _WHERE], env=variables, timeout=_TIMEOUT
            )
            executable, is_virtual, scripts, sites = json.loads(answer)
            if not is_virtual:
                return cls(executable, list(map(Path, scripts)), list(map(Path, sites)))
        return None

    def layer(self, home: Path, variables: Mapping[str, str]) -> bool:
        """Make the environment, with a `pip`, `pytest` and so on that start its Python."""
        create = [self.executable, "-I", "-m", "venv", "--system-site-packages", "--without-pip"]
        if subprocess.run([*create, home], env=variables, capture_output=True).returncode:
            return False
        for folder in self.scripts:
            for script in folder.glob("*"):
                place = home / "bin" / script.name
                if not place.exists() and (body := self._script_body(script)):
                    place.write_bytes(b"#!" + bytes(home / "bin/python") + b"\n" + body)
                    place.chmod(0o755)
        return True

    def _script_body(self, script: Path) -> bytes:
        """What follows the first line, if that line starts this Python."""
        with suppress(OSError, ValueError), script.open("rb") as file:
            first = file.readline(1000).decode().strip()
            if first.startswith("#!") and Path(first[2:].strip()).samefile(self.executable):
                return file.read()
        return b""
