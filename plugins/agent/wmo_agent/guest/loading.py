"""Import the user's agent, with each framework's tools taken over before any of them can run."""

import difflib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from .protocols import Json
from .world import GuestWorld

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)


class LoadError(BaseException):
    """The agent cannot be played. The message gives the cause and the fix."""


@dataclass(frozen=True)
class Loaded:
    """`target` is an agent or a function of a task, unless there is a `command` to run.

    `root` is the project's copy, and `is_live` says that it is the project itself.
    """

    root: Path
    name: str
    target: Any = None
    command: str = ""
    is_live: bool = False

    def path_of(self, file: str | None) -> str | None:
        """A file's path in the project, if it is the user's own and no installed package's."""
        if not file or any(folder in file for folder in _PACKAGE_FOLDERS):
            return None
        path = Path(file).resolve()
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def is_own(self, module: object) -> bool:
        file = getattr(module, "__dict__", {}).get("__file__")
        return isinstance(file, str) and self.path_of(file) is not None

    @cached_property
    def own_modules(self) -> dict[str, ModuleType]:
        """The user's modules that had been imported when this was first asked."""
        return {name: one for name, one in list(sys.modules.items()) if self.is_own(one)}

    def own_files(self) -> list[str | None]:
        return [self.path_of(module.__file__) for module in self.own_modules.values()]

    def own_values(self) -> list[object]:
        return [value for module in self.own_modules.values() for value in vars(module).values()]

    def explain(self, error: BaseException) -> str:
        """An error on one line, with the last place in the user's own code that led to it."""
        text = " ".join(f"{type(error).__name__}: {error}".split())[:600]
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if not frame.filename.startswith("<") and (path := self.path_of(frame.filename)):
                return f"{text} ({path}, line {frame.lineno})"
        return text


def load(setup: Json, world: GuestWorld) -> Loaded:
    root = Path.cwd()
    for _ in Path(setup["folder"]).parts:
        root = root.parent
    entry = setup["entry"]
    original = Path(setup["root"])
    path = [_in_copy(folder, original, root) for folder in setup["path"]]
    own_folders = [folder for folder in path if _is_source_in(Path(folder), root)]
    if own_folders:  # for a Python that the agent starts
        os.environ["PYTHONPATH"] = os.pathsep.join(own_folders + _other_folders(original))
    if entry.startswith("command:"):
        inside = re.compile(rf"{re.escape(str(original))}(/[^\s'\";&|]*)?")
        command = inside.sub(lambda found: _in_copy(found[0], original, root), entry)
        return Loaded(root, entry, command=command.removeprefix("command:"))

    file, _, name = entry.rpartition(":")
    project = Loaded(root, entry)
    sys.path[:] = path
    sys.meta_path.insert(0, _TakeOver(setup["adapters"], world, project))
    sys.argv = [file]
    try:
        module = _import(Path(file).resolve())
    except LoadError:
        raise
    except BaseException as error:
        raise LoadError(f"cannot import {file}: {project.explain(error)}. {_fix(error)}") from None
    target = _find(module, file, name)
    if not world.is_agent(target):
        _require_a_function(target, entry)
    return Loaded(root, entry, target, is_live=bool(setup["live"]))


def _in_copy(folder: str, original: Path, copy: Path) -> str:
    """An editable install, or PYTHONPATH, would lead to the user's working tree."""
    path = Path(folder)
    if path.is_relative_to(original) and (copy / path.relative_to(original)).exists():
        return str(copy / path.relative_to(original))
    return folder


def _is_source_in(folder: Path, root: Path) -> bool:
    return folder.is_relative_to(root) and not _PACKAGE_FOLDERS & set(folder.parts)


def _other_folders(original: Path) -> list[str]:
    """Those of PYTHONPATH that lie outside the project."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [folder for folder in folders if folder and not Path(folder).is_relative_to(original)]


def _import(file: Path) -> ModuleType:
    """As `python -m` would for a module of a package, and else as `python FILE` would."""
    if not file.is_file():
        raise LoadError(f"there is no {file.name} in the agent's files. Check it, or commit it.")
    top = file.parent
    while (top / "__init__.py").exists():
        top = top.parent
    if top == file.parent and _RELATIVE_IMPORT.search(file.read_bytes()):
        top = Path.cwd() if Path.cwd() in file.parent.parents else file.parent.parent
    sys.path[:0] = [str(top), str(Path.cwd())]
    sys.path.append(str(file.parent))
    parts = file.relative_to(top).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    if name in sys.modules:  # such as email.py
        raise LoadError(f"{file.name} has the name of one of Python's own modules. Rename it.")
    return importlib.import_module(name)


def _fix(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"Install it for {sys.executable}, or name your agent's Python with --python. "
            "For a file that git does not track, add --link PATH."
        )
    if isinstance(error, KeyError) or "environment variable" in str(error).lower():
        return "If that variable is in a .env file, hand it over: wmo env load .env --all"
    if isinstance(error, FileNotFoundError):
        return "For a file that git does not track, add --link PATH."
    if isinstance(error, (SyntaxError, NameError, ImportError)):
        return "Mend that, or name your agent's Python with --python."
    return 'If importing it starts the agent, put that under if __name__ == "__main__".'


def _find(module: ModuleType, file: str, name: str) -> object:
    value: object = module
    for part in name.split("."):
        if not hasattr(value, part):
            public = [known for known in dir(value) if not known.startswith("_")]
            close = difflib.get_close_matches(part, public, 1)
            hint = f'Did you mean "{close[0]}"?' if close else f"It has: {', '.join(public[:20])}."
            raise LoadError(f'{file} has no "{name}". {hint}')
        value = getattr(value, part)
    return value


def _require_a_function(target: object, entry: str) -> None:
    if inspect.isroutine(target) or (callable(target) and not _is_installed(type(target))):
        try:
            inspect.signature(target).bind("task")
            return
        except (TypeError, ValueError):
            raise LoadError(
                f"{entry} must take one argument, the task. Wrap it in a function that does."
            ) from None
    raise LoadError(
        f"{entry} is a {type(target).__name__}, which is no agent of a framework that wmo knows. "
        "Name an agent, or a function of one task that returns an agent or its answer."
    )


def _is_installed(kind: type) -> bool:
    """An unknown framework's agent may be callable too, and would run its real tools."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return bool(_PACKAGE_FOLDERS & set(Path(file).parts))


class _TakeOver:
    """An import hook that loads each adapter as soon as its framework has been imported."""

    def __init__(self, adapters: dict[str, str], world: GuestWorld, project: Loaded) -> None:
        self._adapters, self._world, self._project = adapters, world, project

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._adapters:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is None or not spec.origin or self._project.path_of(spec.origin):
            return spec  # the user's own folder may be called `agents` too
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_take_over(module: ModuleType) -> None:
            execute(module)
            self._take_over(name)

        loader.exec_module = execute_and_take_over
        return spec

    def _take_over(self, framework: str) -> None:
        name = f"wmo_adapter_{framework.replace('.', '_')}"
        spec = importlib.util.spec_from_file_location(name, self._adapters[framework])
        assert spec and spec.loader
        adapter: Any = importlib.util.module_from_spec(spec)
        sys.modules[name] = adapter
        try:
            spec.loader.exec_module(adapter)
            adapter.take_over(self._world)
        except Exception as error:
            raise LoadError(
                f"wmo cannot take over the tools of this version of {framework} "
                f"({type(error).__name__}: {error}). Upgrade it."
            ) from None
        self._world.adapters.append(adapter)
