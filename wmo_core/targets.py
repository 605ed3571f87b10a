"""Turn `module:attr` or `file.py:attr` into a working component."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import shlex
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from wmo_core.errors import UsageError, describe, suggest
from wmo_core.hooks import Component

if TYPE_CHECKING:
    from wmo_core.context import Context


def load(target: str) -> Any:
    """The object that `package.module:attr` or `path/to/file.py:attr` names."""
    place, _, attribute = target.rpartition(":")
    if not place or not attribute.isidentifier():
        raise UsageError(f'"{target}" names nothing to load. Write FILE.py:NAME or MODULE:NAME.')
    try:
        module = _import_file(place) if place.endswith(".py") else importlib.import_module(place)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {place}: {describe(error)}") from error
    if not hasattr(module, attribute):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise UsageError(f'{place} has no "{attribute}". {suggest(attribute, own)}')
    return getattr(module, attribute)


def build(target: Any, protocol: type, context: Context) -> Any:
    """An instance of a class, a function dressed as its protocol, or a ready object."""
    methods = [n for n, v in vars(protocol).items() if inspect.isfunction(v) and n[0] != "_"]
    label = f"the {context.kind} {context.name}"
    if inspect.isclass(target):
        factory: Any = target
        target = factory(context) if inspect.signature(target).parameters else factory()
    elif callable(target) and len(methods) == 1 and not hasattr(target, methods[0]):
        if "context" in inspect.signature(target).parameters:
            target = partial(target, context=context)
        target = SimpleNamespace(**{methods[0]: target})
    for name in methods:
        wanted = list(inspect.signature(getattr(protocol, name)).parameters.values())[1:]
        call = f"{name}({', '.join(parameter.name for parameter in wanted)})"
        if not callable(getattr(target, name, None)):
            raise UsageError(f"{label} has no method {call}. Add it.")
        try:
            inspect.signature(getattr(target, name)).bind(
                *(None for p in wanted if p.kind is p.POSITIONAL_OR_KEYWORD),
                **{p.name: None for p in wanted if p.kind is p.KEYWORD_ONLY},
            )
        except TypeError as error:
            raise UsageError(f"{label} must be callable as {call}: {error}.") from error
    return target


def missing_install(component: Component) -> str:
    """The command that installs what the component lacks, or "" if it lacks nothing."""
    lacking = [need for module, need in component.requires.items() if not importable(module)]
    return install_command(lacking) if lacking else ""


def install_command(requirements: Iterable[str]) -> str:
    """The command that adds packages to this very environment, whichever tool made it."""
    prefix = Path(sys.prefix)
    if (prefix / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", prefix.name, *requirements])
    if importable("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *requirements])


def importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def _import_file(place: str) -> ModuleType:
    path = Path(place).expanduser().resolve()
    name = f"wmo_file_{abs(hash(path))}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise UsageError(f"there is no file {place}. Check the path.")
    sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
