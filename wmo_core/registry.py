"""Load the installed plugins, each on its own, and find their components by name."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any, Literal

import importlib_metadata
import pluggy

from wmo_core.errors import UsageError, describe, suggest
from wmo_core.hooks import API_VERSION, KINDS, Component, Hooks


@dataclass
class Plugin:
    """An installed plugin, and what became of loading it."""

    name: str
    package: str = ""
    version: str = ""
    module: str = ""
    status: Literal["ok", "disabled", "broken"] = "ok"
    cause: str = ""
    components: dict[str, list[Component]] = field(default_factory=dict)


class Registry:
    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._manager = pluggy.PluginManager("wmo")
        self._manager.add_hookspecs(Hooks)

    @classmethod
    def installed(cls, disabled: Collection[str] = ()) -> Registry:
        """Every plugin in the entry-point group `wmo`. A disabled one is never imported."""
        registry = cls()
        # A plugin installed both alone and with the rest is one plugin; the lone copy is the one
        # that Python imports, so it sorts last and wins.
        points = sorted(
            importlib_metadata.entry_points(group="wmo"),
            key=lambda point: (point.name, not point.dist or point.dist.name != "wmo"),
        )
        for point in {(point.name, point.value): point for point in points}.values():
            package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
            plugin = Plugin(point.name, package, version, point.value)
            registry.plugins.append(plugin)
            if plugin.name in disabled or package in disabled:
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
            owners = " and ".join(f"{p.package} (plugin {p.name})" for p, _ in found)
            same_package = len({p.package for p, _ in found}) < len(found)
            choices = " or ".join(
                f"{p.name if same_package else p.package}/{bare}" for p, _ in found
            )
            raise UsageError(
                f'the {kind} "{bare}" comes from both {owners}.\n'
                f"Write {choices}, or list one under [plugins] disabled in wmo.toml."
            )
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
        self._check_spelling(hooks)
        components = {
            kind: _announced(hook, getattr(hooks, hook)())
            for kind, hook in KINDS.items()
            if self._is_marked(hooks, hook)
        }
        try:
            self._manager.register(hooks, name=f"{plugin.package}/{plugin.name}")
        except pluggy.PluginValidationError:
            self._manager.unregister(hooks)
            raise
        plugin.components = components

    def _is_marked(self, hooks: object, name: str) -> bool:
        return hasattr(hooks, name) and self._manager.parse_hookimpl_opts(hooks, name) is not None

    def _check_spelling(self, hooks: object) -> None:
        known = [name for name in vars(Hooks) if name.startswith("wmo_")]
        for name in dir(hooks):
            options = self._manager.parse_hookimpl_opts(hooks, name)
            if options is None and name in known and callable(getattr(hooks, name)):
                raise UsageError(f"{name} lacks the @hookimpl decorator.")
            if options and not options["optionalhook"] and name not in known:
                raise UsageError(f'unknown hook "{name}". {suggest(name, known)}')


def _announced(hook: str, value: Any) -> list[Component]:
    if not isinstance(value, list | tuple) or not all(isinstance(c, Component) for c in value):
        raise UsageError(f"{hook} must return a list of Component, and returned {value!r:.60}.")
    for component in value:
        if not (isinstance(component.name, str) and isinstance(component.target, str)):
            raise UsageError(f'{hook} must give Component("name", "module:attr") two strings.')
    return list(value)
