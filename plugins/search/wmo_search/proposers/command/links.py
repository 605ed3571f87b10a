"""Give a checkout the user's untracked paths, for as long as a command runs in it."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")


@contextmanager
def linked(checkout: Path, repository: Path | None, links: Mapping[str, Path]) -> Iterator[None]:
    """Afterwards nothing is at those paths, so they cannot become part of a proposal."""
    places = []
    for path, source in links.items():
        place = checkout.resolve() / path
        if source.exists() and not place.exists() and place.resolve() == place:
            place.parent.mkdir(parents=True, exist_ok=True)
            if repository and source.name == "node_modules":
                _link_packages(source, place, repository, checkout)
            else:
                place.symlink_to(source)
            places.append(place)
    try:
        yield
    finally:
        for place in places:
            _remove(place)


def _link_packages(source: Path, place: Path, repository: Path, checkout: Path) -> None:
    """Link each package by itself, so that those of a workspace can lead to the checkout."""
    place.mkdir()
    for package in source.iterdir():
        real = package.resolve()
        is_own = real.is_relative_to(repository) and "node_modules" not in real.parts
        if package.is_symlink() and is_own:
            (place / package.name).symlink_to(checkout / real.relative_to(repository))
        elif package.is_dir() and (package.name.startswith("@") or package.name == ".bin"):
            _link_packages(package, place / package.name, repository, checkout)
        else:
            (place / package.name).symlink_to(package)


def editable(repository: Path, links: Mapping[str, Path]) -> list[Path]:
    """The folders of the repository from which linked environments import, relative to it."""
    folders: list[Path] = []
    for source in links.values():
        for packages in source.glob("lib/python*/site-packages"):
            folders += _import_folders(packages)
    inside = [folder.resolve() for folder in folders if folder.is_absolute()]
    inside = [folder for folder in inside if folder.is_relative_to(repository)]
    return [folder.relative_to(repository) for folder in dict.fromkeys(inside)]


def _import_folders(packages: Path) -> Iterator[Path]:
    """A `.pth` file lists folders. The finder that setuptools writes lists packages in them."""
    for file in sorted(packages.glob("*.pth")):
        yield from map(Path, file.read_text(errors="replace").splitlines())
    for file in sorted(packages.glob("__editable__*finder.py")):
        for line in file.read_text(errors="replace").splitlines():
            if line.startswith("MAPPING"):
                yield from (Path(package).parent for package in _QUOTED_PATH.findall(line))


def _remove(place: Path) -> None:
    """The command may have put something else there, or a link in the way that leads elsewhere."""
    if place.parent.resolve() != place.parent:
        return
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)
