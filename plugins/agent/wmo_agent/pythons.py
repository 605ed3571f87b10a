"""Find the user's Python, and the folders that it or another program needs in order to start."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wmo_core import UsageError, describe

_OLDEST = [3, 10]
_QUESTION = """
import json, sys
prefixes = [sys.prefix, sys.base_prefix]
print(json.dumps([sys.executable, sys.version_info[:2], prefixes, [p for p in sys.path if p]]))
"""
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "ssl", "pyvenv.cfg")
_MOST_LINKS = 10


@dataclass(frozen=True)
class Python:
    executable: Path
    prefixes: list[Path]
    path: list[str]

    @classmethod
    def at(cls, program: str) -> "Python":
        try:
            done = subprocess.run(
                [program, "-c", _QUESTION], capture_output=True, check=True, timeout=60, input=b""
            )
            executable, version, prefixes, path = json.loads(done.stdout.splitlines()[-1])
        except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
            cause = describe(error) if isinstance(error, OSError) else "it did not answer as one"
            raise UsageError(f"{program} is no Python ({cause}). Name one with --python.") from None
        if version < _OLDEST:
            raise UsageError(
                f"{program} is Python {version[0]}.{version[1]}, and wmo runs agents in 3.10 or "
                "later. Name another with --python."
            )
        return cls(Path(executable), [Path(prefix) for prefix in prefixes], path)

    def path_in(self, root: Path) -> list[str]:
        """Its `path`, led by the sources of what was installed from inside `root`.

        Otherwise `pip install .` would have every commit run the code of the day it was installed.
        """
        sources = []
        for folder in self.path:
            for record in Path(folder).glob("*.dist-info/direct_url.json"):
                with suppress(OSError, ValueError, KeyError):
                    url = urlsplit(json.loads(record.read_bytes())["url"])
                    source = Path(unquote(url.path)).resolve()
                    if url.scheme == "file" and source.is_relative_to(root) and source.is_dir():
                        sources.append(source / "src" if (source / "src").is_dir() else source)
        return [*map(str, sources), *self.path]

    def folders(self) -> list[Path]:
        """Its own files, without those that its `path` adds."""
        own = [part for prefix in self.prefixes for part in _parts_of(prefix)]
        return [*own, *folders_of(self.executable)]


def chosen_python(given: Path | None, root: Path) -> str:
    """The one that was named, else the active environment's, else .venv's, else wmo's own."""
    if given:
        path = given.expanduser()
        program = shutil.which(path / "bin/python" if path.is_dir() else path)
        if not program:
            raise UsageError(f"there is no Python at {given}. Check --python.")
        return os.path.abspath(program)  # noqa: PTH100 (a link must stay, to keep its environment)
    places = [os.environ.get("VIRTUAL_ENV"), Path.cwd() / ".venv", root / ".venv"]
    # conda's base environment is active in every shell, so it says less than a .venv does.
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    places.insert(len(places) if is_base else 1, os.environ.get("CONDA_PREFIX"))
    for place in filter(None, places):
        if Path(place, "bin/python").exists():
            return str(Path(place, "bin/python"))
    return sys.executable


def folders_of(program: Path) -> Iterator[Path]:
    """The installation around a program, and around each link on the way to it."""
    for _ in range(_MOST_LINKS):
        yield from _parts_of(program.parent.parent) if program.parent.name == "bin" else [program]
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))


def _parts_of(prefix: Path) -> list[Path]:
    """Not the whole prefix, which may be a folder such as ~/.local."""
    return [prefix / part for part in _PARTS_OF_A_PREFIX if (prefix / part).exists()]
