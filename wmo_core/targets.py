"""Import what `module:attr` or `file.py:attr` names, and say how to install what is missing."""

import importlib
import importlib.machinery
import importlib.util
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from wmo_core.errors import UsageError, describe, suggest
from wmo_core.user_files import import_file


def load(target: str) -> Any:
    """The object that `package.module:attr` or `path/to/file.py:attr` names."""
    place, _, attribute = target.rpartition(":")
    if not place or not attribute.isidentifier():
        raise UsageError(f'"{target}" names nothing to load. Write FILE.py:NAME or MODULE:NAME.')
    try:
        module = import_file(place) if place.endswith(".py") else importlib.import_module(place)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {place}: {describe(error)}") from error
    if not hasattr(module, attribute):
        hint = suggest(attribute, _names_defined_in(module))
        raise UsageError(f'{place} has no "{attribute}". {hint}')
    return getattr(module, attribute)


def is_target(spec: str) -> bool:
    """Whether a spec is `FILE.py:NAME` or `MODULE:NAME`, and not some component's `NAME:ARG`."""
    place, _, rest = spec.partition(":")
    on_windows_drive = len(place) == 1 and ".py:" in rest
    if place.endswith(".py") or on_windows_drive:
        return True
    return rest.isidentifier() and ("." in place or importable(place))


def from_dotted_name(spec: str) -> str | None:
    """`package.module.attr` as `package.module:attr`, if that module is installed."""
    module, _, attribute = spec.rpartition(".")
    if module and attribute.isidentifier() and importable(module):
        return f"{module}:{attribute}"
    return None


def missing_install(requires: Mapping[str, str]) -> str:
    """The command that installs those of a component's `requires` that are missing, or else ""."""
    lacking = [need for module, need in requires.items() if not importable(module)]
    return install_command(lacking) if lacking else ""


def anchored(spec: str) -> str:
    """`FILE.py:NAME` with the file's whole path, so that it can be used from any folder."""
    place, _, name = spec.rpartition(":")
    if place.endswith(".py") and (file := Path(place).expanduser()).is_file():
        return f"{file.resolve()}:{name}"
    return spec


def install_command(requirements: Iterable[str]) -> str:
    """The command that adds packages to this very environment, whichever tool made it."""
    prefix = Path(sys.prefix)
    if (prefix / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", prefix.name, *requirements])
    if importable("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *requirements])


def importable(module: str) -> bool:
    """Whether a module is installed. Not even its parents are imported, for they may be heavy."""
    if module in sys.modules:
        return sys.modules[module] is not None
    top, *rest = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    if spec is None:
        return False
    folders = list(spec.submodule_search_locations or [])
    for part in rest:
        subfolders = [str(Path(folder, part)) for folder in folders if Path(folder, part).is_dir()]
        if not subfolders and not importlib.machinery.PathFinder.find_spec(part, folders):
            return False
        folders = subfolders
    return True


def _names_defined_in(module: ModuleType) -> list[str]:
    """Its own classes and functions, without those that it imports."""
    return [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", "") == module.__name__
    ]
