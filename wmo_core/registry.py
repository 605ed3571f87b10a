"""Load the installed plugins, each on its own, and find their components by name."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any, Literal

import importlib_metadata
import pluggy

from wmo_core.errors import UsageError, describe, suggest
from wmo_core.hooks import API_VERSION, KINDS, Component, Hooks

__all__ = ["Plugin", "Registry"]


@dataclass
class Plugin:
    """An installed plugin, and what became of loading it. `events` are the hooks it listens to."""

    name: str
    package: str = ""
    version: str = ""
    module: str = ""
    status: Literal["ok", "disabled", "broken"] = "ok"
    cause: str = ""
    components: dict[str, list[Component]] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)


class Registry:
    """The plugins of one process. There is no global one."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._manager = pluggy.PluginManager("wmo")
        self._manager.add_hookspecs(Hooks)

    @classmethod
    def installed(cls, disabled: Collection[str] = ()) -> Registry:
        """Every plugin in the entry-point group `wmo`. A disabled one is never imported."""
        registry = cls()
        for plugin, point in _entry_points():
            registry.plugins.append(plugin)
            if plugin.name in disabled or plugin.package in disabled:
                plugin.status = "disabled"
                continue
            try:
                with redirect_stdout(sys.stderr):
                    registry._register(plugin, point.load())
            except (Exception, SystemExit) as error:
                plugin.status, plugin.cause = "broken", describe(error)
        return registry

    def add(self, name: str, hooks: object) -> None:
        """Register a module or object that is not installed, as a test or a host program would."""
        plugin = Plugin(name, package=name)
        self._register(plugin, hooks)
        self.plugins.append(plugin)

    def components(self, kind: str) -> Iterator[tuple[Plugin, Component]]:
        for plugin in self.plugins:
            for component in plugin.components.get(kind, []):
                yield plugin, component

    def find(self, kind: str, name: str) -> Component:
        """The component called `NAME`, or `OWNER/NAME` with a plugin or package as the owner."""
        owner, _, bare = name.rpartition("/")
        found = [
            (plugin, component)
            for plugin, component in self.components(kind)
            if component.name == bare and owner in ("", plugin.name, plugin.package)
        ]
        if not found:
            known = [component.name for _, component in self.components(kind)]
            raise UsageError(f'unknown {kind} "{name}". {suggest(bare, known)}{self.unloaded()}')
        if len(found) > 1:
            raise UsageError(_clash(kind, bare, [plugin for plugin, _ in found]))
        return found[0][1]

    def unloaded(self) -> str:
        """A second line for "not found", when a plugin that did not load may be the reason."""
        names = [f"{p.name} is {p.status}" for p in self.plugins if p.status != "ok"]
        return f"\nThe plugin {', '.join(names)}: see wmo --plugins." if names else ""

    def listeners(self, event: str) -> list[pluggy.HookImpl]:
        return list(getattr(self._manager.hook, event).get_hookimpls())

    def _register(self, plugin: Plugin, hooks: object) -> None:
        wanted = getattr(hooks, "WMO_API", 1)
        if wanted != API_VERSION:
            raise UsageError(
                f"it was written for plugin API {wanted!r}, and this wmo has API {API_VERSION}. "
                "Upgrade whichever is older."
            )
        functions = self._hooks_of(hooks)
        components = {
            kind: _announced(hook, functions.pop(hook)())
            for kind, hook in KINDS.items()
            if hook in functions
        }
        try:
            self._manager.register(hooks, name=f"{plugin.package}/{plugin.name}")
        except pluggy.PluginValidationError:
            self._manager.unregister(hooks)
            raise
        plugin.components, plugin.events = components, list(functions)

    def _hooks_of(self, hooks: object) -> dict[str, Any]:
        """A plugin's hooks by name. One that would never be called is an error."""
        known = [name for name in vars(Hooks) if name.startswith("wmo_")]
        functions = {}
        for attribute in dir(hooks):
            options = self._manager.parse_hookimpl_opts(hooks, attribute)
            if options is None and not attribute.startswith("wmo_"):
                continue
            function = getattr(hooks, attribute)
            name = (options and options.get("specname")) or attribute
            if not inspect.isroutine(function):
                continue
            if name not in known:
                if options and options["optionalhook"]:
                    continue
                raise UsageError(f'unknown hook "{name}". {suggest(name, known)}')
            if options is None:
                raise UsageError(f"{name} lacks the @hookimpl decorator.")
            _check_hook(name, function)
            functions[name] = function
        return functions


def _entry_points() -> list[tuple[Plugin, importlib_metadata.EntryPoint]]:
    found: dict[tuple[str, str], tuple[Plugin, importlib_metadata.EntryPoint]] = {}
    packages: dict[int, tuple[str, str]] = {}
    for point in importlib_metadata.entry_points(group="wmo"):
        if id(point.dist) not in packages:  # metadata is slow to parse, and many plugins share one
            metadata = (point.dist and point.dist.metadata) or {"Name": "", "Version": ""}
            packages[id(point.dist)] = metadata["Name"], metadata["Version"]
        plugin = Plugin(point.name, *packages[id(point.dist)], point.value)
        # A plugin installed both alone and with the rest is one plugin, and the lone copy is the
        # one that Python imports.
        if (point.name, point.value) not in found or plugin.package != "wmo":
            found[point.name, point.value] = plugin, point
    return [found[key] for key in sorted(found)]


def _clash(kind: str, name: str, plugins: list[Plugin]) -> str:
    owners = " and ".join(f"{p.package} (plugin {p.name})" for p in plugins)
    same_package = len({p.package for p in plugins}) < len(plugins)
    choices = " or ".join(f"{p.name if same_package else p.package}/{name}" for p in plugins)
    # No user names a service or a receipts component, so there is nowhere to write the owner.
    fix = "List" if kind in ("service", "receipts") else f"Write {choices}, or list"
    return (
        f'the {kind} "{name}" comes from both {owners}.\n'
        f"{fix} one under [plugins] disabled in wmo.toml."
    )


def _check_hook(name: str, function: Any) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise UsageError(f"{name} must be a plain function, with no async and no yield.")
    offered = list(inspect.signature(getattr(Hooks, name)).parameters)[1:]
    for argument in inspect.signature(function).parameters.values():
        if argument.name not in offered:
            hint = suggest(argument.name, offered)
            raise UsageError(f'{name} has no argument "{argument.name}". {hint}')
        if argument.default is not argument.empty or argument.kind is argument.KEYWORD_ONLY:
            raise UsageError(f"{name} must take {argument.name} as a plain, required argument.")


def _announced(hook: str, value: Any) -> list[Component]:
    if not isinstance(value, list | tuple) or not all(isinstance(c, Component) for c in value):
        raise UsageError(f"{hook} must return a list of Component, and returned {value!r:.60}.")
    names = [component.name for component in value]
    for one in value:
        if not all(isinstance(text, str) for text in (one.name, one.target, one.summary)):
            raise UsageError(f'{hook} must give strings: Component("name", "module:attr").')
        if not re.fullmatch(r"[^:/]+", one.name) or names.count(one.name) > 1:
            raise UsageError(f'{hook}: "{one.name}" must be a name of its own, with no ":" or "/".')
        needs = one.requires
        if not isinstance(needs, Mapping) or not all(
            isinstance(text, str) for pair in needs.items() for text in pair
        ):
            raise UsageError(f'{hook} must write requires as {{"MODULE": "REQUIREMENT"}}.')
    return list(value)
