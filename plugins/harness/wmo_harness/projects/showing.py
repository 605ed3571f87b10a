"""What a project shows of this machine, and the mounts by which a command sees it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from wmo_core import Mount
from wmo_harness.sandbox.walls import is_system_folder


class Shown:
    """Read-only `sources` in a project's `folder`, each at a path such as `candidate/.venv`.

    `stand_ins` maps a folder of the project to a path of this machine at which commands see it too.
    A copy of a repository that stands in for the original is where an editable install looks, and
    where the links of an npm workspace lead, so both run the copy's code.
    """

    def __init__(
        self, folder: Path, sources: Mapping[str, Path], stand_ins: Mapping[str, Path]
    ) -> None:
        self._folder, self._stand_ins = folder, stand_ins
        # Sorted, so that one which lies inside another comes after it.
        self._sources = {name: sources[name].resolve() for name in sorted(sources)}

    def holding(self, path: str) -> str | None:
        """The innermost of the shown paths in which this one lies."""
        names = [name for name in self._sources if PurePosixPath(path).is_relative_to(name)]
        return names[-1] if names else None

    def source(self, name: str) -> Path:
        return self._sources[name]

    def directly_in(self, folder: str) -> dict[str, Path]:
        return {
            PurePosixPath(name).name: source
            for name, source in self._sources.items()
            if str(PurePosixPath(name).parent) == folder
        }

    def mounts(self, workspace: str) -> list[Mount]:
        """Call this before each command, since the last may have left links in the way."""
        mounts: list[Mount] = []
        for source in self._linked():
            mounts += map(Mount, _base_python(source))
            if not any(source.is_relative_to(original) for original in self._stand_ins.values()):
                mounts.append(Mount(source))  # a script in it names its Python by this path
        places = {".": Path(workspace)}
        for name, original in self._stand_ins.items():
            overlaps = original.is_relative_to(workspace) or places["."].is_relative_to(original)
            if self._is_plain(name) and (self._folder / name).is_dir() and not overlaps:
                places[name] = original
        for top, place in places.items():
            mounts.append(Mount(self._folder / top, str(place), writable=True))
            for name, source in self._sources.items():
                if Path(name).is_relative_to(top) and self._has_room_for(name):
                    mounts.append(Mount(source, str(place / Path(name).relative_to(top))))
        return mounts

    def programs(self) -> list[str]:
        """The folders of programs in linked virtual environments and `node_modules`."""
        folders = []
        for source in self._linked():
            if (source / "bin/python").exists():
                folders.append(str(source / "bin"))
            elif (source / ".bin").is_dir():
                folders.append(str(source / ".bin"))
        return folders

    @contextmanager
    def as_links(self) -> Iterator[None]:
        """With no sandbox nothing is mounted, so links take the mounts' place for one command."""
        made = []
        for name, source in self._sources.items():
            place = self._folder / name
            if self._is_plain(name) and place.parent.is_dir() and not place.exists():
                place.symlink_to(source)
                made.append(name)
        try:
            yield
        finally:
            for name in made:
                place = self._folder / name
                if self._is_plain(str(Path(name).parent)) and place.is_symlink():
                    place.unlink()

    def _linked(self) -> list[Path]:
        """Those that are shown inside a copy of a repository."""
        return [
            source
            for name, source in self._sources.items()
            if any(Path(name).is_relative_to(top) for top in self._stand_ins)
        ]

    def _is_plain(self, name: str) -> bool:
        """Whether no link is on the way to a path. A mount would follow one out of the project."""
        place = self._folder / name
        return Path(os.path.realpath(place)) == place

    def _has_room_for(self, name: str) -> bool:
        """Whether a mount can be made there. If it cannot, no command would start at all."""
        place = self._folder / name
        if not self._is_plain(name) or not place.parent.is_dir():
            return False
        return not place.exists() or place.is_dir() == self._sources[name].is_dir()


def _base_python(environment: Path) -> list[Path]:
    """The folders of the Python behind a virtual environment, if the sandbox lacks them.

    They are given both as the environment names them and with their links followed.
    """
    python = environment / "bin/python"
    if not (environment / "pyvenv.cfg").is_file() or not python.exists():
        return []
    homes = [python.resolve().parent]
    for line in (environment / "pyvenv.cfg").read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "home" and Path(value.strip()).is_absolute():
            homes.append(Path(value.strip()))
    folders = [f for home in homes for f in (home, home.parent / "lib", home.parent / "lib64")]
    return [
        folder
        for folder in dict.fromkeys(folders)
        if folder.is_dir() and not is_system_folder(folder) and environment not in folder.parents
    ]
