"""Turn `module:attr` or `file.py:attr` into a working component."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import shlex
import sys
import threading
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from wmo_core.errors import UsageError, describe, suggest
from wmo_core.files import decode, encoding_of

if TYPE_CHECKING:
    from wmo_core.context import Context
    from wmo_core.hooks import Component

_importing = threading.RLock()

__all__ = ["install_command"]


def load(target: str) -> Any:
    """The object that `package.module:attr` or `path/to/file.py:attr` names."""
    place, _, attribute = target.rpartition(":")
    if not place or not attribute.isidentifier():
        raise UsageError(f'"{target}" names nothing to load. Write FILE.py:NAME or MODULE:NAME.')
    try:
        if place.endswith(".py"):
            with _importing:
                module = _import_file(place)
        else:
            module = importlib.import_module(place)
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
        target = _construct(target, context, label)
    elif callable(target) and len(methods) == 1 and not hasattr(target, methods[0]):
        if "context" in inspect.signature(target).parameters:
            target = partial(target, context=context)
        target = SimpleNamespace(**{methods[0]: target})
    for name in methods:
        wanted = list(inspect.signature(getattr(protocol, name)).parameters.values())[1:]
        call = f"{name}({', '.join(parameter.name for parameter in wanted)})"
        if not callable(getattr(target, name, None)):
            raise UsageError(f"{label} has no method {call}. Add it.")
        if inspect.iscoroutinefunction(getattr(target, name)):
            raise UsageError(f"{label} has an async {name}. Make it a plain function.")
        try:
            inspect.signature(getattr(target, name)).bind(
                *(None for p in wanted if p.kind is p.POSITIONAL_OR_KEYWORD),
                **{p.name: None for p in wanted if p.kind is p.KEYWORD_ONLY},
            )
        except TypeError as error:
            raise UsageError(f"{label} must be callable as {call}: {error}.") from error
    return target


def _construct(factory: Any, context: Context, label: str) -> Any:
    """The context goes to a parameter of that name, or else to the only required one."""
    signature = inspect.signature(factory)
    named = signature.parameters.get("context")
    ways: list[tuple[tuple[Context, ...], dict[str, Context]]] = [((), {}), ((context,), {})]
    if named and named.kind is not named.POSITIONAL_ONLY:
        ways = [((), {"context": context})]
    for args, keywords in ways:
        try:
            signature.bind(*args, **keywords)
        except TypeError:
            continue
        return factory(*args, **keywords)
    raise UsageError(f"{label} must be built from the context alone: __init__(self, context).")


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
    """Whether a module is installed. Not even its parents are imported, for they may be heavy."""
    if module in sys.modules:
        return sys.modules[module] is not None
    top, *rest = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    places = list(spec.submodule_search_locations or []) if spec else []
    for part in rest:
        inner = [str(Path(place, part)) for place in places if Path(place, part).is_dir()]
        if not inner and not importlib.machinery.PathFinder.find_spec(part, places):
            return False
        places = inner
    return spec is not None


def _import_file(place: str) -> ModuleType:
    """Run the file itself, not a cached copy, and leave no `__pycache__` beside it."""
    path = Path(place).expanduser().resolve()
    name = f"wmo_file_{abs(hash(path))}"
    if name in sys.modules:
        return sys.modules[name]
    if not path.is_file():
        raise UsageError(f"there is no file {place}. Check the path.")
    data = path.read_bytes()
    source = data if encoding_of(data) == "utf-8-sig" else decode(data, place)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module
